#pragma once

#include "analysis/findings/finding.h"

namespace streamsan {

// What came of trying to make one race happen.
struct Provocation {
  std::vector<AccessSite> parties;
  std::uint64_t held = 0;      // times that the earlier access was held back
  std::uint64_t met = 0;       // of those, times that the later one was launched meanwhile
  std::uint64_t reversed = 0;  // and of those, times that it also ran first
  Stack blocked_at;            // where the host was waiting when a hold's time was up

  bool operator==(const Provocation&) const = default;
};

// One for each race, and for each hazard that is a race under another schedule.
std::vector<Provocation> provocations_for(const std::vector<Finding>& findings);
// Adds the counts to those of the same races.
void fold(std::vector<Provocation>& kept, const std::vector<Provocation>& more);

struct ProvocationOutcome {
  const char* name;  // a fixed word, such as "reversed"
  std::string text;
};
ProvocationOutcome outcome_of(const Provocation& provocation);

}  // namespace streamsan
