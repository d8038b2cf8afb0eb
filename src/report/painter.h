#pragma once

// What the text of findings and that of the summary share.

#include <fmt/format.h>

#include "analysis/findings/finding.h"
#include "base/text.h"
#include "report/fail_on.h"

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
    return (*this)(name_of(category), kYellow);
  }
  [[nodiscard]] std::string title(const Finding& finding) const {
    const bool is_severe = FailOn::by_default().has(category_of(finding));
    return (*this)(title_of(finding), is_severe ? kRed : kYellow);
  }

  [[nodiscard]] std::string site_with_source(const Stack& stack) const {
    const std::string source = stack.empty() ? "" : site_of(stack)->source;
    return (*this)(short_location(stack), kBold) + (source.empty() ? "" : "  " + (*this)(source));
  }
};

inline std::string times(std::uint64_t count) {
  return count > 1 ? fmt::format(" ({} times)", count) : "";
}

// " (3 times, on ranks 0 and 1)". Sides that are in different processes name their own.
inline std::string occurrences(const Finding& finding) {
  if (finding.ranks.empty() || (!finding.parties.empty() && !finding.parties[0].process.empty()))
    return times(finding.count);
  return fmt::format(" ({}on {})",
                     finding.count > 1 ? fmt::format("{} times, ", finding.count) : "",
                     describe(finding.ranks));
}

}  // namespace streamsan
