#include "report/baseline.h"

#include <set>

namespace streamsan {

std::vector<std::string> new_rules_for(const Report& report, Suppressions known,
                                       std::string_view root) {
  std::set<std::string> rules;
  const auto accept = [&](Category category, const std::vector<AccessSite>& parties) {
    if (!parties.empty() && !known.matches(category, parties))
      rules.insert(suppression_for(category, parties, root));
  };
  for (const Finding& finding : report.findings) {
    if (races_under_another_schedule(finding)) {
      // Only the race's rule holds in every run.
      if (!known.matches(finding)) accept(category_of_race(finding.certain), finding.parties);
    } else if (finding.kind != Kind::sync || report.syncs_sought) {
      accept(category_of(finding), finding.parties);
    }
    for (const RelatedRace& race : finding.related) accept(category_of_related(race), race.parties);
    for (const PreventedRace& race : finding.prevented) {
      if (report.fail_on.has(Category::masked) && !known.matches(finding, race))
        accept(Category::masked, race.parties);
    }
  }
  for (const Unchecked& entry : report.unchecked) {
    if (report.fail_on.has(Category::unchecked) && !known.matches(entry))
      rules.insert(suppression_for(entry, root));
  }
  for (const std::string& rule : known.all_rules()) rules.erase(rule);
  return {rules.begin(), rules.end()};
}

}  // namespace streamsan
