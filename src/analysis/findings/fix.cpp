#include "analysis/findings/fix.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace streamsan {

const Fix* placed_wait_in(const std::vector<Fix>& fixes) {
  const auto found = std::ranges::find_if(fixes, [](const Fix& fix) {
    return fix.anchor && (fix.action == Fix::Action::wait || fix.action == Fix::Action::sync);
  });
  return found != fixes.end() ? &*found : nullptr;
}

void add_record_streams(std::vector<Fix>& fixes, const std::vector<Fix>& others) {
  const auto is_call = [](const Fix& fix) {
    return fix.action == Fix::Action::record_stream && !fix.is_for_reverse && fix.anchor;
  };
  for (Fix other : others) {
    const auto last = std::find_if(fixes.rbegin(), fixes.rend(), is_call);
    if (!is_call(other) || last == fixes.rend() || std::ranges::any_of(fixes, [&](const Fix& fix) {
          return is_call(fix) && fix.anchor == other.anchor;
        }))
      continue;
    // Its own words call the streams by the letters of the other finding.
    other.text = "for another tensor" + other.text.substr(other.text.find(": "));
    other.is_for_other_tensor = true;
    fixes.insert(last.base(), std::move(other));
  }
}

std::string format_fixes(const std::vector<Fix>& fixes) {
  std::string text;
  for (const Fix& fix : fixes) {
    if (fix.replay == Fix::Replay::race_remains) continue;
    if (fix.is_for_reverse && text.empty()) continue;
    if (!text.empty())
      text += is_addition(fix) ? "\nand " : fix.text.starts_with("if ") ? "\nor, " : "\nor ";
    text += fix.text;
    for (const std::string_view line : split_lines(fix.code)) text += fmt::format("\n    {}", line);
  }
  if (!text.empty() || fixes.empty()) return text;
  return "order the two accesses by a wait between them: the usual place was tried on the "
         "recording, and the race remained";
}

}  // namespace streamsan
