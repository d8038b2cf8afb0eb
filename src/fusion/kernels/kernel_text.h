#pragma once

// A kernel's source while it is written, and the parameters that it has asked for.

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

namespace streamsan::fusion {

// What a launch passes for one parameter.
struct KernelArgument {
  enum class Kind : std::uint8_t {
    number,
    scalar,
    read,
    written,
    seed,
    offset,
    graph_offset,
    threads
  };

  Kind kind = Kind::number;
  // The number itself, or else the step, tensor or draw that it is of.
  std::uint64_t value = 0;
};

class KernelText {
 public:
  struct Parameter {
    std::string type;
    std::string name;
    KernelArgument argument;
  };

  // Indents by the braces at its ends.
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::string text = fmt::format(format, std::forward<Arguments>(arguments)...);
    if (text.starts_with('}')) --depth_;
    lines_.append(2 * depth_, ' ').append(text).push_back('\n');
    if (text.ends_with('{')) ++depth_;
  }

  // Each returns the parameter's name.
  std::string parameter(std::string type, std::string name, KernelArgument argument) {
    return parameters_.emplace_back(Parameter{std::move(type), std::move(name), argument}).name;
  }
  std::string number(std::int64_t value, std::string name = {}) {
    return parameter("Index",
                     name.empty() ? fmt::format("n{}", parameters_.size()) : std::move(name),
                     {.value = static_cast<std::uint64_t>(value)});
  }

  [[nodiscard]] const std::string& lines() const { return lines_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  std::string lines_;
  std::size_t depth_ = 1;
  std::vector<Parameter> parameters_;
};

}  // namespace streamsan::fusion
