#include "report/report.h"

#include <map>

namespace streamsan {
namespace {

void add_new(std::vector<std::string>& texts, const std::vector<std::string>& more) {
  for (const std::string& text : more) {
    if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
  }
}

void rank_syncs(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return finding.kind == Kind::sync
               ? std::tuple(true, ~finding.blocked_nanoseconds, ~finding.count)
               : std::tuple<bool, std::uint64_t, std::uint64_t>();
  });
}

}  // namespace

void Report::merge(const Report& other) {
  std::map<std::string, std::size_t> by_sites;
  for (std::size_t i = 0; i < findings.size(); ++i) by_sites[fold_key(findings[i])] = i;
  for (const Finding& finding : other.findings) {
    const auto [entry, is_new] = by_sites.try_emplace(fold_key(finding), findings.size());
    if (is_new) {
      findings.push_back(finding);
    } else {
      fold(findings[entry->second], finding);
    }
  }
  for (const auto& counter : kCoverageCounters) {
    coverage.*counter.member += other.coverage.*counter.member;
  }
  add_new(notes, other.notes);
  add_new(problems, other.problems);
  processes += other.processes;
  halted |= other.halted;
  syncs_sought |= other.syncs_sought;
  add_new(used_suppressions, other.used_suppressions);
  rank_syncs(findings);
}

Report Report::since(const Report& earlier) const {
  Report recent = *this;
  std::map<std::string, const Finding*> known;
  for (const Finding& finding : earlier.findings) known[fold_key(finding)] = &finding;
  for (Finding& finding : recent.findings) {
    if (const Finding* before = known[fold_key(finding)]) {
      finding.count -= before->count;
      finding.blocked_nanoseconds -= before->blocked_nanoseconds;
    }
  }
  rank_syncs(recent.findings);
  std::erase_if(recent.findings, [](const Finding& finding) { return finding.count == 0; });
  for (const auto& counter : kCoverageCounters) {
    recent.coverage.*counter.member -= earlier.coverage.*counter.member;
  }
  return recent;
}

}  // namespace streamsan
