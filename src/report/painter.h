#pragma once

// What the text of findings and that of the summary share.

#include <fmt/format.h>

#include "analysis/findings/finding.h"
#include "base/text.h"

namespace streamsan {

inline constexpr std::string_view kRed = "1;31";
inline constexpr std::string_view kYellow = "1;33";
inline constexpr std::string_view kGreen = "32";
inline constexpr std::string_view kBold = "1";
inline constexpr std::string_view kFaint = "2";

// All text passes through here, so none of the user's can act on the terminal.
struct Painter {
  bool colour;

  std::string operator()(std::string_view text, std::string_view style = {}) const {
    if (!colour || style.empty()) return printable(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", style, printable(text));
  }

  [[nodiscard]] std::string row(std::string_view label, std::string_view painted) const {
    return fmt::format("  {:<6} {}\n", printable(label), painted);
  }

  [[nodiscard]] std::string title(Category category) const {
    return (*this)(category == Category::possible ? "possible race" : name_of(category),
                   category == Category::race ? kRed : kYellow);
  }

  [[nodiscard]] std::string site_with_source(const Stack& stack) const {
    const std::string source = stack.empty() ? "" : site_of(stack)->source;
    return (*this)(short_location(stack), kBold) + (source.empty() ? "" : "  " + (*this)(source));
  }
};

inline std::string times(std::uint64_t count) {
  return count > 1 ? fmt::format(" ({} times)", count) : "";
}

}  // namespace streamsan
