#include "analysis/races/history.h"

#include <functional>

#include "base/hash_map.h"

namespace streamsan {

void History::inherit(const History& other, Range range, const VectorClock& forgotten) {
  const std::size_t own = entries_.size();
  for (const PastAccess& past : other.entries_) {
    if (forgotten.includes(past.actor.epoch) || !past.access.footprint.range().intersects(range)) {
      continue;
    }
    // An access that spanned several regions is in each of their histories.
    const bool known = std::ranges::any_of(std::span(entries_).first(own), [&](const auto& entry) {
      return entry.actor.sequence == past.actor.sequence && entry.access.mode == past.access.mode &&
             entry.access.extent == past.access.extent &&
             entry.access.footprint == past.access.footprint;
    });
    if (!known) entries_.push_back(past);
  }
}

void History::cut_out(Range gone, Range region) {
  const Range side =
      region.end <= gone.begin ? Range{0, gone.begin} : Range{gone.end, Footprint::kAddressLimit};
  for (PastAccess& past : entries_) {
    Access& access = past.access;
    if (!access.footprint.range().intersects(gone)) continue;
    if (access.footprint.is_contiguous() && access.extent == Extent::exact) {
      access.footprint = Footprint(access.footprint.range().intersection(side));
    } else if (!access.footprint.ranges().empty() && access.extent == Extent::exact) {
      std::vector<Range> rest;
      for (const Range range : access.footprint.ranges()) rest.push_back(range.intersection(side));
      access.footprint = Footprint::of_ranges(std::move(rest));
    } else {
      access.extent = Extent::uncertain;
    }
  }
}

// A hull takes the latest epoch of its parts, so it misses no race, but it may see one that is not
// there: hence it is uncertain.
template <class Predicate>
std::size_t History::merge_older(std::size_t kept, Predicate&& predicate) {
  const auto first = std::partition(entries_.begin(), entries_.end(), std::not_fn(predicate));
  std::sort(first, entries_.end(), [](const PastAccess& a, const PastAccess& b) {
    return a.actor.sequence > b.actor.sequence;
  });
  const std::size_t before = entries_.size();
  const auto first_hull = first + static_cast<std::ptrdiff_t>(kept);
  auto end_of_hulls = first_hull;
  HashMap<std::uint64_t, PastAccess*> hulls;
  for (auto past = first_hull; past != entries_.end(); ++past) {
    PastAccess*& hull = hulls[number(past->actor.epoch.slot) << 8 | number(past->access.mode)];
    if (hull == nullptr) {
      hull = &(*end_of_hulls++ = *past);
      continue;
    }
    Footprint& bytes = hull->access.footprint;
    bytes = Footprint(bytes.range().hull(past->access.footprint.range()));
    hull->access.extent = Extent::uncertain;
    hull->access.tensor = {};
    hull->is_merged = true;
    hull->is_handed_off &= past->is_handed_off;
  }
  entries_.erase(end_of_hulls, entries_.end());
  return before - entries_.size();
}

// The two groups are merged apart, so that finished work never blurs a race.
std::size_t History::make_room(const VectorClock& finished) {
  const auto is_finished = [&](const PastAccess& past) {
    return finished.includes(past.actor.epoch);
  };
  const auto finished_count =
      static_cast<std::size_t>(std::ranges::count_if(entries_, is_finished));
  const std::size_t unfinished_count = entries_.size() - finished_count;
  if (finished_count > finished_capacity_) {
    const std::size_t left = finished_count - merge_older(kFinishedCapacity / 2, is_finished);
    finished_capacity_ = std::max(kFinishedCapacity, left + left / 2);
  }
  if (unfinished_count <= capacity_) return 0;
  const std::size_t merged = merge_older(kCapacity / 2, std::not_fn(is_finished));
  const std::size_t left = unfinished_count - merged;
  capacity_ = std::max(kCapacity, left + left / 2);
  return merged;
}

}  // namespace streamsan
