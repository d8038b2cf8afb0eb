// Prints a recording with one event a line, in a form that two runs of a program share: names and
// stacks as text, and ids and addresses numbered as they first appear. For compare.py.

#include <cxxabi.h>

#include <iostream>
#include <map>
#include <ranges>
#include <typeinfo>

#include "event_file/fields.h"
#include "event_file/reader.h"

namespace streamsan {
namespace {

template <class Type>
std::string type_name() {
  static const std::string kName =
      abi::__cxa_demangle(typeid(Type).name(), nullptr, nullptr, nullptr);
  return kName.substr(kName.rfind(':') + 1);
}

class Printer {
 public:
  void operator()(const FrameDefined& event) {
    const std::string& file = event.frame.file;
    frames_.push_back(file.substr(file.rfind('/') + 1) + ':' + std::to_string(event.frame.line));
  }
  void operator()(const StackDefined& event) {
    std::string& text = stacks_.emplace_back();
    for (const FrameId frame : event.frames) text += frames_.at(number(frame)) + ',';
  }
  void operator()(const NameDefined& event) { names_.push_back(event.name); }
  void operator()(const ProcessDescribed& /*event*/) {}
  void operator()(const SyncBegan& event) {
    std::cout << "SyncBegan";
    print(event.thread);
    if (event.target == SyncTarget::stream) print(static_cast<StreamId>(event.id));
    if (event.target == SyncTarget::event) print(static_cast<EventId>(event.id));
    if (event.target == SyncTarget::device) print(event.id);
    print(event.context);
    std::cout << '\n';
  }

  template <class Concrete>
  void operator()(const Concrete& given) {
    Concrete event = given;  // NOLINT(performance-unnecessary-copy-initialization)
    if constexpr (std::is_same_v<Concrete, HostBlocked>) event.nanoseconds = 0;
    std::cout << type_name<Concrete>();
    print(event);
    std::cout << '\n';
  }

 private:
  void print_numbered(const std::string& kind, std::uint64_t value) {
    auto& numbers = numbers_[kind];
    std::cout << ' ' << kind << '#' << numbers.try_emplace(value, numbers.size()).first->second;
  }

  void print(NameId name) { std::cout << " '" << names_.at(number(name)) << '\''; }
  void print(StackId stack) { std::cout << " <" << stacks_.at(number(stack)) << '>'; }
  void print(const std::string& text) { std::cout << " '" << text << '\''; }
  void print(const TensorLabel& tensor) { print(tensor.dtype); }
  void print(Range range) {
    print(range.begin);
    std::cout << '+' << range.size();
  }
  void print(const Footprint& footprint) {
    print(footprint.range());
    for (const auto [count, stride] : footprint.dimensions())
      std::cout << '/' << count << 'x' << stride;
  }

  template <class Value>
  void print(const Value& value) {
    if constexpr (HasFields<const Value>) {
      std::apply([&](const auto&... each) { (print(each), ...); }, fields(value));
    } else if constexpr (std::ranges::range<Value>) {
      std::cout << " [";
      for (const auto& item : value) print(item);
      std::cout << " ]";
    } else if (std::is_enum_v<Value> && sizeof(Value) > 1 && is_set(value)) {
      print_numbered(type_name<Value>(), number(value));
    } else if (number(value) >> 32 != 0) {
      print_numbered("Address", number(value));
    } else {
      std::cout << ' ' << number(value);
    }
  }

  // By id, and the id 0 means none.
  std::vector<std::string> frames_{""}, stacks_{""}, names_{""};
  std::map<std::string, std::map<std::uint64_t, std::size_t>> numbers_;
};

}  // namespace
}  // namespace streamsan

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: print_events RECORDING");
  streamsan::Printer printer;
  streamsan::read_recording(arguments[1],
                            [&](const streamsan::Event& event) { std::visit(printer, event); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
