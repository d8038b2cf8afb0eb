#include "core/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

namespace streamsan {
namespace {

constexpr std::array<std::string_view, 4> kCategoryNames{"race", "possible", "hazard", "sync"};

std::string site_key(const Stack& stack, const std::string& op) {
  const Frame* site = site_of(stack);
  if (site == nullptr) return op;
  return site->line > 0 ? fmt::format("{}:{}", site->file, site->line) : site->function + op;
}

}  // namespace

std::string_view name_of(Category category) { return kCategoryNames.at(number(category)); }

std::optional<Category> category_named(std::string_view name) {
  const auto* found = std::ranges::find(kCategoryNames, name);
  if (found == kCategoryNames.end()) return std::nullopt;
  return static_cast<Category>(found - kCategoryNames.begin());
}

Category category_of(const Finding& finding) {
  if (finding.kind == Kind::sync) return Category::sync;
  if (finding.kind == Kind::hazard) return Category::hazard;
  return finding.certain ? Category::race : Category::possible;
}

std::string site_key(const Party& party) {
  return site_key(party.stack, party.op) + "\n" + site_key(party.origin_stack, "");
}

std::string fold_key(const Finding& finding) {
  std::vector<std::string> sites;
  if (finding.kind == Kind::sync && !finding.parties.empty()) {
    sites = {site_key(finding.parties[0]), finding.cause};
  } else if (finding.kind == Kind::hazard && finding.memory && !finding.parties.empty()) {
    // The fault is the free, whichever allocation happens to come next.
    sites = {site_key(finding.parties[0].stack, finding.parties[0].op),
             site_key(finding.memory->freed_at, "")};
  } else {
    for (const Party& party : finding.parties) sites.push_back(site_key(party.stack, party.op));
  }
  std::sort(sites.begin(), sites.end());
  return fmt::format("{}\n{}", number(finding.kind), fmt::join(sites, "\n"));
}

bool fold(Finding& kept, const Finding& repeat) {
  const std::uint64_t count = kept.count + repeat.count;
  const bool upgraded = repeat.certain && !kept.certain;
  const Finding other = upgraded ? std::exchange(kept, repeat) : repeat;
  for (const RelatedRace& race : other.related) add_related_race(kept, race);
  kept.count = count;
  kept.blocked_nanoseconds += repeat.blocked_nanoseconds;
  for (const PreventedRace& race : repeat.prevented) add_prevented_race(kept, race);
  return upgraded;
}

bool add_related_race(Finding& finding, const RelatedRace& race) {
  const std::string key = fold_key({.parties = race.parties});
  const auto is_same = [&](const auto& each) { return fold_key({.parties = each.parties}) == key; };
  if (is_same(finding) || std::ranges::any_of(finding.related, is_same)) return false;
  finding.related.push_back(race);
  return true;
}

void add_prevented_race(Finding& sync, const PreventedRace& race) {
  constexpr std::size_t kKept = 8;
  if (race.parties.size() != 2) return;
  auto& kept = sync.prevented;
  const std::string key = fold_key({.parties = race.parties});
  const auto same = std::ranges::find_if(
      kept, [&](const PreventedRace& each) { return fold_key({.parties = each.parties}) == key; });
  if (same == kept.end()) {
    kept.push_back(race);
  } else if (race.other_syncs.size() < same->other_syncs.size()) {
    *same = race;
  }
  std::ranges::stable_sort(kept, {}, [](const PreventedRace& each) {
    return std::pair(each.other_syncs.size(), !each.certain);
  });
  if (kept.size() > kKept) kept.pop_back();

  const PreventedRace& worst = kept.front();
  const auto side = [](const Party& party) {
    return fmt::format("the {} at {}", party.action, short_location(party.stack));
  };
  const std::string pair = side(worst.parties[0]) + " before " + side(worst.parties[1]);
  const char* opened = worst.certain ? "would open a race" : "may open a race";
  sync.note = worst.other_syncs.empty()
                  ? fmt::format("this sync is all that orders {}: removing it {}", pair, opened)
                  : fmt::format("only this sync and the hidden one at {} order {}: removing all {}",
                                fmt::join(worst.other_syncs, ", "), pair, opened);
}

}  // namespace streamsan
