#include "report/merger.h"

#include <unordered_set>
#include <utility>

namespace streamsan {
namespace {

constexpr std::array kTextLists{&Report::notes, &Report::problems, &Report::incomplete,
                                &Report::used_suppressions, &Report::unused_suppressions};

template <class Entry, class Index>
void fold_into(std::vector<Entry>& kept, Index& index, std::vector<Entry>& more) {
  for (Entry& entry : more) {
    const auto [known, is_new] = index.try_emplace(fold_key(entry), kept.size());
    if (is_new) {
      kept.push_back(std::move(entry));
    } else if constexpr (std::is_same_v<Entry, Finding>) {
      fold(kept[known->second], std::move(entry));
    } else {
      kept[known->second].count += entry.count;
    }
  }
}

void drop_repeats(std::vector<std::string>& texts) {
  std::unordered_set<std::string> known;
  for (std::string& text : std::exchange(texts, {})) {
    if (known.insert(text).second) texts.push_back(std::move(text));
  }
}

}  // namespace

void ReportMerger::add(Report report) {
  fold_into(merged_.findings, findings_, report.findings);
  fold_into(merged_.masked, masked_, report.masked);
  fold_into(merged_.unchecked, unchecked_, report.unchecked);
  fold(merged_.provoked, report.provoked);
  for (const auto& counter : kCoverageCounters)
    merged_.coverage.*counter.member += report.coverage.*counter.member;
  for (const auto list : kTextLists)
    std::ranges::move(report.*list, std::back_inserter(merged_.*list));
  merged_.fail_on.add(report.fail_on);
  merged_.processes += report.processes;
  merged_.halted |= report.halted;
  merged_.syncs_sought |= report.syncs_sought;
}

Report ReportMerger::finish() {
  for (std::vector<Finding>* findings : {&merged_.findings, &merged_.masked}) {
    for (Finding& finding : *findings) tidy(finding);
    rank_findings(*findings);
  }
  for (const auto list : kTextLists) drop_repeats(merged_.*list);
  return std::move(merged_);
}

}  // namespace streamsan
