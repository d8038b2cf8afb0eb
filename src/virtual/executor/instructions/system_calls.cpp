// printf, assert and the like. The op's slots hold where its arguments and its result are in local
// memory.

#include <fmt/format.h>
#include <fmt/printf.h>
#include <fmt/ranges.h>

#include <cstdio>

#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"
#include "virtual/executor/machine/block.h"

namespace streamsan::executor {
namespace {

// One thread's call.
struct SystemCall {
  template <class Value>
  [[nodiscard]] Value& at(Address address) const {
    return *reinterpret_cast<Value*>(
        locate_generic(warp, op, lane, {address, address + sizeof(Value)}));
  }

  template <class Value>
  [[nodiscard]] Value& operand(std::size_t index) const {
    return at<Value>(kLocalWindow + warp.lanes<U32>(op.slots[index])[lane]);
  }

  [[nodiscard]] std::string text_at(Address address) const {
    constexpr std::size_t kLongest = 1 << 20;
    if (address == 0) return "(null)";
    std::string text;
    while (text.size() < kLongest && at<char>(address) != '\0') text += at<char>(address++);
    return text;
  }

  Warp& warp;
  const Op& op;
  unsigned lane;
};

// The values lie in one buffer, each aligned to its size.
class Printer {
 public:
  explicit Printer(const SystemCall& call) : call_(call), next_(call.operand<Address>(1)) {}

  std::string print(std::string_view format) {
    std::string text;
    for (std::size_t begin = 0; (begin = format.find('%')) != std::string_view::npos;) {
      const std::size_t end = format.find_first_not_of("-+ #0123456789.*hlzjt", begin + 1);
      if (end == std::string_view::npos) break;
      text += format.substr(0, begin);
      text += convert(format.substr(begin, end + 1 - begin));
      format.remove_prefix(end + 1);
    }
    return text += format;
  }

  [[nodiscard]] S32 values_used() const { return values_; }

 private:
  template <class Value>
  Value take() {
    ++values_;
    next_ = (next_ + sizeof(Value) - 1) / sizeof(Value) * sizeof(Value) + sizeof(Value);
    return call_.at<Value>(next_ - sizeof(Value));
  }

  std::string convert(std::string_view given) try {
    std::string spec;
    for (const char c : given) spec += c == '*' ? std::to_string(take<S32>()) : std::string(1, c);
    const auto is_for = [&](std::string_view letters) {
      return letters.find(spec.back()) != letters.npos;
    };
    if (is_for("%")) return "%";
    if (is_for("s")) return fmt::sprintf(spec, call_.text_at(take<Address>()));
    if (is_for("p")) return fmt::sprintf(spec, reinterpret_cast<const void*>(take<Address>()));
    if (is_for("aAeEfFgG")) return fmt::sprintf(spec, take<double>());
    if (spec.find_first_of("lzjt") != std::string::npos) return fmt::sprintf(spec, take<S64>());
    return fmt::sprintf(spec, take<S32>());
  } catch (const fmt::format_error&) {
    return std::string(given);
  }

  const SystemCall& call_;
  Address next_;
  S32 values_ = 0;
};

void print(Warp& warp, const Op& op) {
  std::string text;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const SystemCall call{warp, op, lane};
    Printer printer(call);
    text += printer.print(call.text_at(call.operand<Address>(0)));
    if (op.slots[2] != 0) call.operand<S32>(2) = printer.values_used();
  });
  if (!warp.job.environment.prints) return;
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

// In CUDA's own words.
void fail_assertion(Warp& warp, const Op& op) {
  const SystemCall call{warp, op, static_cast<unsigned>(std::countr_zero(warp.mask))};
  const auto text = [&](std::size_t index) { return call.text_at(call.operand<Address>(index)); };
  const Dimensions& size = warp.job.launch.block;
  const U32 thread = warp.index * kLanes + call.lane;
  throw Failure{
      Failure::Kind::assertion,
      fmt::format("{}:{}: {}: block: [{}], thread: [{},{},{}] Assertion `{}` failed.", text(1),
                  call.operand<U32>(2), text(3), fmt::join(warp.block.index(), ","),
                  thread % size.x, thread / size.x % size.y, thread / size.x / size.y, text(0))};
}

// The handle is the address of a graph's condition, which is no memory of the program's.
void set_condition(Warp& warp, const Op& op) {
  const SystemCall call{warp, op, static_cast<unsigned>(std::countr_zero(warp.mask))};
  const Address condition = call.operand<Address>(0);
  if (warp.memory.admit(op, {condition, condition + sizeof(U32)}))
    *reinterpret_cast<U32*>(condition) = call.operand<U32>(1);
}

}  // namespace

Handler system_call_named(std::string_view name) {
  if (name == "cudaGraphSetConditional") return &set_condition;
  return name == "vprintf" ? &print : name == "__assertfail" ? &fail_assertion : nullptr;
}

}  // namespace streamsan::executor
