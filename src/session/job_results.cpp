#include "session/job_results.h"

namespace streamsan {

Report JobResults::without_suppressed(std::vector<Finding> findings,
                                      std::vector<Unchecked> unchecked) {
  const std::size_t known = suppressed_.size();
  const auto is_suppressed = [&](const auto& entry) {
    const bool matches = suppressions_.matches(entry);
    if (matches) suppressed_.insert(fold_key(entry));
    return matches;
  };
  std::erase_if(findings, is_suppressed);
  std::erase_if(unchecked, is_suppressed);
  return {.findings = std::move(findings),
          .unchecked = std::move(unchecked),
          .coverage = {.suppressed = suppressed_.size() - known},
          .used_suppressions = suppressions_.used_rules()};
}

Report JobResults::take_news(std::uint64_t time) {
  std::vector<Finding> findings;
  for (const Mismatch& mismatch : checker.collectives.take_mismatches())
    findings.push_back(mismatch.finding);
  std::ranges::move(checker.sharing.take_findings(time), std::back_inserter(findings));
  return without_suppressed(std::move(findings));
}

Report JobResults::take_rest(bool seeks_deadlocks) {
  checker.collectives.give_up_on_unseen_ranks();
  Report report = take_news(UINT64_MAX);
  std::vector<Finding> findings;
  for (const Mismatch& deadlock : checker.collectives.deadlocks())
    findings.push_back(deadlock.finding);
  if (seeks_deadlocks && findings.empty() && report.findings.empty())
    report.notes = checker.collectives.notes();
  if (!seeks_deadlocks) findings.clear();
  checker.collectives.drop_unfinished();
  report.merge(without_suppressed(std::move(findings), checker.sharing.take_unchecked()));
  return report;
}

}  // namespace streamsan
