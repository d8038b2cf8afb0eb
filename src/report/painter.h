#pragma once

// What the text of findings and that of the summary share.

#include <fmt/format.h>
#include <fmt/ranges.h>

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

  [[nodiscard]] std::string line_with_source(const Frame& frame) const {
    return (*this)(short_location(frame), kBold) +
           (frame.source.empty() ? "" : "  " + (*this)(frame.source));
  }
  [[nodiscard]] std::string site_with_source(const Stack& stack) const {
    return stack.empty() ? (*this)(short_location(stack), kBold)
                         : line_with_source(*site_of(stack));
  }
};

inline std::string times(std::uint64_t count) {
  return count > 1 ? fmt::format(" ({} times)", count) : "";
}

// " (3 times, on ranks 0 and 1, in deepspeed 0.20.3)"
inline std::string occurrences(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.count > 1) parts.push_back(fmt::format("{} times", finding.count));
  // Sides that are in different processes name their own ranks.
  if (!finding.ranks.empty() && (finding.parties.empty() || finding.parties[0].process.empty()))
    parts.push_back("on " + describe(finding.ranks));
  if (!finding.package.name.empty()) parts.push_back("in " + describe(finding.package));
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

}  // namespace streamsan
