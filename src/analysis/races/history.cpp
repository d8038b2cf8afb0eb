#include "analysis/races/history.h"

#include "base/hash_map.h"

namespace streamsan {

void History::inherit(const History& other, Range range, const VectorClock& host) {
  const std::size_t own = entries_.size();
  for (const PastAccess& past : other.entries_) {
    if (host.includes(past.actor.epoch) || !past.access.footprint.range().intersects(range)) {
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
    } else {
      access.extent = Extent::uncertain;
    }
  }
}

// A hull takes the latest epoch of its parts, so it misses no race, but it may see one that is not
// there: hence it is uncertain.
std::size_t History::merge_older_half() {
  std::sort(entries_.begin(), entries_.end(), [](const PastAccess& a, const PastAccess& b) {
    return a.actor.sequence > b.actor.sequence;
  });
  const std::size_t before = entries_.size();
  const auto first_hull = entries_.begin() + kCapacity / 2;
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
  }
  entries_.erase(end_of_hulls, entries_.end());
  capacity_ = std::max(kCapacity, entries_.size() + entries_.size() / 2);
  return before - entries_.size();
}

}  // namespace streamsan
