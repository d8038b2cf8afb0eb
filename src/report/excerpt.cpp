#include "report/excerpt.h"

#include <fmt/format.h>

#include "report/json.h"

namespace streamsan {
namespace {

// With the page's other tables and its timeline, these keep it under 20 MB.
constexpr std::uint64_t kFindingBytes = 2'000'000;
constexpr std::uint64_t kSyncBytes = 800'000;
constexpr std::uint64_t kUncheckedBytes = 300'000;
constexpr std::uint64_t kMessageBytes = 50'000;
constexpr std::size_t kRelatedShown = 50;

// The page lists the races that syncs prevent in a table of their own.
Finding as_shown(const Finding& finding) {
  Finding shown = finding;
  shown.prevented = {};
  if (shown.related.size() > kRelatedShown) {
    shown.related.resize(kRelatedShown);
    shown.related.shrink_to_fit();
  }
  return shown;
}

}  // namespace

void Excerpt::note_left_out(std::size_t count, std::size_t all, std::string_view plural) {
  if (count > 0) left_out.push_back(fmt::format("{} of {} {}", count, all, plural));
}

Excerpt excerpt_of(const Report& report) {
  Excerpt excerpt{{.coverage = report.coverage,
                   .processes = report.processes,
                   .halted = report.halted,
                   .syncs_sought = report.syncs_sought,
                   .fail_on = report.fail_on}};
  Report& part = excerpt.report;

  std::vector<const Finding*> findings;
  std::vector<const Finding*> syncs;
  for (const Finding& finding : report.findings)
    (finding.kind == Kind::sync ? syncs : findings).push_back(&finding);
  std::ranges::stable_sort(findings, {}, [](const Finding* finding) {
    return std::pair(finding->kind == Kind::hazard, !finding->certain);
  });
  const auto json_of = [](const Finding* finding) {
    return to_json(Report{.findings = {as_shown(*finding)}});
  };
  findings = excerpt.fit(findings, "findings", kFindingBytes, json_of);
  syncs = excerpt.fit(syncs, "lines that sync", kSyncBytes, json_of);
  findings.insert(findings.end(), syncs.begin(), syncs.end());
  std::size_t related = 0;
  std::size_t related_shown = 0;
  for (const Finding* finding : findings) {
    related += finding->related.size();
    related_shown += part.findings.emplace_back(as_shown(*finding)).related.size();
  }
  excerpt.note_left_out(related - related_shown, related, "other races that these fixes end");

  part.unchecked =
      excerpt.fit(report.unchecked, "places that were not checked", kUncheckedBytes,
                  [](const Unchecked& entry) { return to_json(Report{.unchecked = {entry}}); });
  part.problems = excerpt.fit(report.problems, "problems", kMessageBytes, std::identity{});
  part.incomplete = excerpt.fit(report.incomplete, "reasons why the run was incomplete",
                                kMessageBytes, std::identity{});
  return excerpt;
}

}  // namespace streamsan
