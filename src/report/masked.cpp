#include "report/masked.h"

#include <unordered_map>
#include <unordered_set>

#include "analysis/findings/sync_causes.h"

namespace streamsan {
namespace {

bool is_own_copy(const Finding& sync, const PreventedRace& race) {
  return is_blocking_copy(sync.cause) && !sync.parties.empty() &&
         site_key(sync.parties[0]) == site_key(race.parties[0]);
}

std::unordered_set<std::string> open_races(const Report& report) {
  std::unordered_set<std::string> keys;
  for (const Finding& finding : report.findings) {
    if (finding.kind != Kind::race) continue;
    keys.insert(fold_key(finding.parties));
    for (const RelatedRace& race : finding.related) keys.insert(fold_key(race.parties));
  }
  return keys;
}

}  // namespace

std::vector<MaskedRace> masked_races(const Report& report) {
  std::vector<MaskedRace> races;
  std::unordered_map<std::string, std::size_t> by_sites;
  const auto open =
      report.fail_on.has(Category::masked) ? std::unordered_set<std::string>() : open_races(report);
  for (const std::vector<Finding>* syncs : {&report.findings, &report.masked}) {
    for (const Finding& sync : *syncs) {
      for (const PreventedRace& race : sync.prevented) {
        const std::string key = fold_key(race.parties);
        if (race.parties.size() != 2 || sync.parties.empty() || open.contains(key)) continue;
        const MaskedRace masked{&sync, &race, is_own_copy(sync, race)};
        const auto [known, is_new] = by_sites.try_emplace(key, races.size());
        if (is_new) races.push_back(masked);
        MaskedRace& kept = races[known->second];
        if (masked.by_own_copy || (!kept.by_own_copy && race.count > kept.race->count))
          kept = masked;
      }
    }
  }
  std::ranges::stable_sort(races, {}, [](const MaskedRace& masked) {
    return std::tuple(masked.by_own_copy, !masked.race->certain, ~masked.race->count);
  });
  return races;
}

}  // namespace streamsan
