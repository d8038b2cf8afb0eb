#include "analysis/findings/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/text.h"

namespace streamsan {
namespace {

std::string line_key(const Frame* site, const std::string& op) {
  if (site == nullptr) return op;
  return site->line > 0 ? fmt::format("{}:{}", site->file, site->line) : site->function + op;
}

std::string site_key(const Stack& stack, const std::string& op) {
  return line_key(site_of(stack), op);
}

std::string joined_key(Kind kind, std::vector<std::string> sites) {
  std::ranges::sort(sites);
  return fmt::format("{}\n{}", number(kind), fmt::join(sites, "\n"));
}

std::vector<std::string> site_keys(const std::vector<AccessSite>& parties) {
  std::vector<std::string> sites;
  for (const AccessSite& party : parties) sites.push_back(site_key(party.stack, party.op));
  return sites;
}

// Which allocation follows an early free is a matter of chance.
std::string lines_key(Kind kind, const std::vector<AccessSite>& parties) {
  std::vector<std::string> sites = site_keys(parties);
  if (kind == Kind::hazard && !sites.empty()) sites.resize(1);
  return joined_key(kind, std::move(sites));
}

void keep_fix_for_reverse(Finding& kept, const Finding& repeat) {
  if (kept.kind != Kind::race || repeat.kind != Kind::race ||
      std::ranges::any_of(kept.fixes, &Fix::is_for_reverse))
    return;
  const std::vector<std::string> sites = site_keys(kept.parties);
  const bool is_reverse =
      sites.front() != sites.back() &&
      std::ranges::equal(sites, site_keys(repeat.parties) | std::views::reverse);
  const auto found = std::ranges::find_if(repeat.fixes, [&](const Fix& fix) {
    return is_reverse ? fix.anchor && fix.action != Fix::Action::copy && fix.text.ends_with(", add")
                      : fix.is_for_reverse;
  });
  if (found == repeat.fixes.end()) return;
  Fix& fix = kept.fixes.emplace_back(*found);
  // Its own words call the streams by the letters of the other finding.
  fix.text =
      "since the two lines also race the other way round" + fix.text.substr(fix.text.rfind(": "));
  fix.is_for_reverse = true;
  kept.fix = format_fixes(kept.fixes);
}

// The lower, the more the sync matters.
auto urgency(const PreventedRace& race) {
  return std::pair(race.other_syncs.size(), !race.certain);
}

std::string note_of(const PreventedRace& race) {
  const auto side = [](const AccessSite& party) {
    return fmt::format("the {} at {}", party.action, short_location(party.stack));
  };
  const std::string pair = side(race.parties[0]) + " before " + side(race.parties[1]);
  const char* opened = race.certain ? "would open a race" : "may open a race";
  return race.other_syncs.empty()
             ? fmt::format("this sync is all that orders {}: removing it {}", pair, opened)
             : fmt::format("only this sync and the hidden one at {} order {}: removing all {}",
                           fmt::join(race.other_syncs, ", "), pair, opened);
}

}  // namespace

std::string_view name_of(Category category) { return kCategoryNames.at(number(category)); }

std::string_view name_of(Kind kind) { return kKindNames.at(number(kind)); }

std::string title_of(const Finding& finding) {
  const bool is_possible = category_of(finding) == Category::possible;
  return fmt::format("{}{}", is_possible ? "possible " : "", name_of(finding.kind));
}

std::string describe(const Ranks& ranks) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    parts.push_back(last == first ? fmt::to_string(ranks[first])
                                  : fmt::format("{} to {}", ranks[first], ranks[last]));
  }
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", listed(parts));
}

void add_ranks(Ranks& ranks, const Ranks& more) {
  for (const std::uint32_t rank : more) {
    const auto place = std::ranges::lower_bound(ranks, rank);
    if (place == ranks.end() || *place != rank) ranks.insert(place, rank);
  }
}

std::optional<Category> category_named(std::string_view name) {
  const auto* found = std::ranges::find(kCategoryNames, name);
  if (found == kCategoryNames.end()) return std::nullopt;
  return static_cast<Category>(found - kCategoryNames.begin());
}

Category category_of(const Finding& finding) {
  if (finding.kind == Kind::sync) return Category::sync;
  if (finding.kind == Kind::hazard) return Category::hazard;
  if (finding.kind == Kind::bad_access) return Category::bad_access;
  if (finding.kind == Kind::mismatch && finding.certain) return Category::mismatch;
  return category_of_race(finding.certain);
}

std::string site_key(const AccessSite& party) {
  return line_key(default_site_of(party.stack), party.op) + "\n" +
         line_key(default_site_of(party.origin_stack), "");
}

std::string fold_key(const Finding& finding) {
  return finding.group.empty() ? sites_key(finding) : finding.group;
}

std::string sites_key(const Finding& finding) {
  std::vector<std::string> sites;
  if (finding.kind == Kind::sync && !finding.parties.empty()) {
    sites = {site_key(finding.parties[0]), finding.cause};
  } else if (finding.kind == Kind::hazard && finding.memory && !finding.parties.empty() &&
             !races_under_another_schedule(finding)) {
    // The fault is the free, whichever allocation happens to come next.
    sites = {site_key(finding.parties[0].stack, finding.parties[0].op),
             site_key(finding.memory->freed_at, "")};
  } else {
    sites = site_keys(finding.parties);
    if (finding.kind == Kind::mismatch || finding.kind == Kind::bad_access)
      sites.push_back(finding.cause);
  }
  return joined_key(finding.kind, std::move(sites));
}

std::string fold_key(const std::vector<AccessSite>& parties) {
  return joined_key(Kind::race, site_keys(parties));
}

std::string fold_key(const Unchecked& entry) {
  return fmt::format("{}\n{}\n{}", entry.cause, entry.subject, site_key(entry.stack, ""));
}

void add_fixes_for_tensors(Finding& kept, const Finding& other) {
  const auto is_call = [](const Fix& fix) {
    return fix.action == Fix::Action::record_stream && !fix.is_for_reverse && fix.anchor;
  };
  for (const Fix& call : other.fixes | std::views::filter(is_call)) {
    const auto is_same = [&](const Fix& fix) { return is_call(fix) && fix.anchor == call.anchor; };
    const auto last = std::find_if(kept.fixes.rbegin(), kept.fixes.rend(), is_call);
    if (last == kept.fixes.rend() || std::ranges::any_of(kept.fixes, is_same)) continue;
    Fix& added = *kept.fixes.insert(last.base(), call);
    // Its own words call the streams by the letters of the other finding.
    added.text = "for another tensor" + call.text.substr(call.text.find(": "));
    added.is_for_other_tensor = true;
    kept.fix = format_fixes(kept.fixes);
  }
}

bool fold(Finding& kept, Finding repeat) {
  const auto gravity = [](const Finding& each) {
    return std::pair(each.kind != Kind::hazard, each.certain);
  };
  const bool upgraded = gravity(repeat) > gravity(kept);
  if (upgraded) {
    std::swap(kept, repeat);
    kept.group = repeat.group;  // by which it is known
  }
  keep_fix_for_reverse(kept, repeat);
  if (!kept.group.empty() && kept.group == repeat.group) add_fixes_for_tensors(kept, repeat);
  if (!kept.group.empty() &&
      lines_key(kept.kind, kept.parties) != lines_key(repeat.kind, repeat.parties)) {
    const bool guards =
        std::ranges::count(kept.fixes, Fix::Action::record_stream, &Fix::action) > 0;
    kept.related.push_back({repeat.parties, repeat.certain,
                            guards ? Remedy::Action::record_stream : Remedy::Action::wait,
                            repeat.kind});
  }
  // Several ranks may tell of the same mismatch.
  kept.count =
      kept.kind == Kind::mismatch ? std::max(kept.count, repeat.count) : kept.count + repeat.count;
  add_ranks(kept.ranks, repeat.ranks);
  kept.blocked_nanoseconds += repeat.blocked_nanoseconds;
  std::ranges::move(repeat.related, std::back_inserter(kept.related));
  std::ranges::move(repeat.prevented, std::back_inserter(kept.prevented));
  return upgraded;
}

void fold(PreventedRace& kept, const PreventedRace& repeat) {
  const std::uint64_t count = kept.count + repeat.count;
  if (urgency(repeat) < urgency(kept)) kept = repeat;
  kept.count = count;
}

void tidy(Finding& finding) {
  if (!finding.related.empty()) {
    std::unordered_set<std::string> known{lines_key(finding.kind, finding.parties)};
    for (RelatedRace& race : std::exchange(finding.related, {})) {
      if (known.insert(lines_key(race.kind, race.parties)).second)
        finding.related.push_back(std::move(race));
    }
    std::ranges::stable_sort(finding.related, {}, &RelatedRace::kind);
  }
  if (finding.kind != Kind::sync) return;
  std::unordered_map<std::string, std::size_t> by_sites;
  auto& kept = finding.prevented;
  for (PreventedRace& race : std::exchange(kept, {})) {
    if (race.parties.size() != 2) continue;
    const auto [entry, is_new] = by_sites.try_emplace(fold_key(race.parties), kept.size());
    is_new ? kept.push_back(std::move(race)) : fold(kept[entry->second], race);
  }
  std::ranges::stable_sort(kept, {}, urgency);
  finding.note = kept.empty() ? "" : note_of(kept.front());
}

}  // namespace streamsan
