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
