#include "report/report.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "report/merger.h"

namespace streamsan {
namespace {

constexpr const char* kMetProblem = "streamsan met an error";

// A journal's early counts are estimates, which its conclusion may lower.
void take_away(std::uint64_t& count, std::uint64_t earlier) { count -= std::min(count, earlier); }

void take_away(Unchecked& entry, const Unchecked& earlier) {
  take_away(entry.count, earlier.count);
}

void take_away(PreventedRace& race, const PreventedRace& earlier) {
  take_away(race.count, earlier.count);
}

void take_away(Finding& finding, const Finding& earlier);

template <class Entry>
void take_away(std::vector<Entry>& entries, const std::vector<Entry>& earlier) {
  const auto key_of = [](const Entry& entry) {
    if constexpr (std::is_same_v<Entry, PreventedRace>) {
      return fold_key(entry.parties);
    } else {
      return fold_key(entry);
    }
  };
  std::unordered_map<std::string, const Entry*> known;
  for (const Entry& entry : earlier) known[key_of(entry)] = &entry;
  for (Entry& entry : entries) {
    if (const Entry* before = known[key_of(entry)]) take_away(entry, *before);
  }
  std::erase_if(entries, [](const Entry& entry) {
    if constexpr (std::is_same_v<Entry, Finding>) {
      if (!entry.prevented.empty()) return false;
    }
    return entry.count == 0;
  });
}

void take_away(Finding& finding, const Finding& earlier) {
  take_away(finding.count, earlier.count);
  take_away(finding.blocked_nanoseconds, earlier.blocked_nanoseconds);
  take_away(finding.prevented, earlier.prevented);
  tidy(finding);
}

}  // namespace

void rank_findings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    if (finding.kind == Kind::sync)
      return std::tuple(2, ~finding.blocked_nanoseconds, ~finding.count);
    return std::tuple<int, std::uint64_t, std::uint64_t>(finding.kind == Kind::hazard ? 1 : 0, 0,
                                                         0);
  });
}

Coverage operator-(Coverage later, const Coverage& earlier) {
  for (const auto& counter : kCoverageCounters)
    take_away(later.*counter.member, earlier.*counter.member);
  return later;
}

void Report::merge(Report other) {
  ReportMerger merger;
  merger.add(std::move(*this));
  merger.add(std::move(other));
  *this = merger.finish();
}

Report Report::since(const Report& earlier) const {
  Report recent = *this;
  take_away(recent.findings, earlier.findings);
  take_away(recent.masked, earlier.masked);
  take_away(recent.unchecked, earlier.unchecked);
  std::vector<Provocation> taken = earlier.provoked;
  for (Provocation& each : taken)
    each = {each.parties, 0 - each.held, 0 - each.met, 0 - each.reversed};
  fold(recent.provoked, taken);
  // Such a sync was a finding only for the races that it prevented then.
  const auto is_idle = [](const Finding& finding) {
    return finding.kind == Kind::sync && finding.prevented.empty();
  };
  if (!syncs_sought) std::erase_if(recent.findings, is_idle);
  std::erase_if(recent.masked, is_idle);
  rank_findings(recent.findings);
  recent.coverage = coverage - earlier.coverage;
  if (recent.coverage.failures == 0) recent.problems.clear();
  return recent;
}

void Report::add_problem(const std::string& problem) {
  if (std::ranges::count(problems, problem) == 0) problems.push_back(problem);
}

std::vector<std::string> Report::reasons_incomplete() const {
  std::vector<std::string> reasons = incomplete;
  if (!problems.empty() && std::ranges::count(reasons, kMetProblem) == 0)
    reasons.emplace_back(kMetProblem);
  return reasons;
}

void Report::set_fail_on(const FailOn& categories) {
  fail_on = categories;
  if (fail_on.has(Category::masked) && !masked.empty())
    merge({.findings = std::exchange(masked, {})});
}

std::vector<Finding> Report::failing_findings() const {
  std::vector<Finding> failing;
  std::ranges::copy_if(findings, std::back_inserter(failing),
                       [&](const Finding& finding) { return fail_on.selects(finding); });
  return failing;
}

bool Report::fails() const {
  return (fail_on.has(Category::unchecked) && !unchecked.empty()) ||
         std::ranges::any_of(findings,
                             [&](const Finding& finding) { return fail_on.selects(finding); });
}

}  // namespace streamsan
