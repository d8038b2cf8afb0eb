#include "core/shadow_memory.h"

namespace streamsan {

Region& ShadowMemory::allocate(Range range, const Owner& owner, const VectorClock& host) {
  Region* region = starting_at(range.begin);
  if (region != nullptr && region->range == range) {
    region->history.hand_over(region->owner);
  } else {
    region = &insert({.range = range, .history = carve(range, host)});
  }
  region->live = true;
  region->owner = owner;
  return *region;
}

void ShadowMemory::release(Range range, const VectorClock& host) {
  // An access that reached beyond the range is also in the histories around it.
  Range reach = range;
  for_each(range, [&](const Region& region) {
    for (const PastAccess& past : region.history.entries()) {
      reach = reach.hull(past.access.footprint.range());
    }
  });
  carve(range, host);
  for_each(reach, [&](Region& region) { region.history.cut_out(range, region.range); });
}

History ShadowMemory::carve(Range range, const VectorClock& host) {
  History carved;
  auto it = first_ending_after(range.begin);
  while (it != regions_.end() && it->first < range.end) {
    Region old = std::move(it->second);
    by_begin_.erase(it->first);
    it = regions_.erase(it);
    old.history.hand_over(old.owner);
    carved.inherit(old.history, range.intersection(old.range), host);
    for (const Range rest :
         {Range{old.range.begin, range.begin}, Range{range.end, old.range.end}}) {
      if (rest.empty()) continue;
      Region remainder{.range = rest, .owner = old.owner};
      remainder.history.inherit(old.history, rest, host);
      if (!remainder.history.empty()) insert(std::move(remainder));
    }
  }
  return carved;
}

ShadowMemory::Regions::iterator ShadowMemory::first_ending_after(Address address) {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return after;
  const auto before = std::prev(after);
  return before->second.range.end > address ? before : after;
}

Region* ShadowMemory::containing(Address address) {
  if (Region* region = starting_at(address)) return region;
  const auto it = first_ending_after(address);
  return it != regions_.end() && it->first <= address ? &it->second : nullptr;
}

Region& ShadowMemory::containing_or_gap(Range range) {
  const auto it = first_ending_after(range.begin);
  if (it == regions_.end()) return insert({.range = range});
  if (it->first <= range.begin) return it->second;
  return insert({.range = {range.begin, std::min(range.end, it->first)}});
}

Region& ShadowMemory::insert(Region region) {
  const Address begin = region.range.begin;
  Region& inserted = regions_.emplace(begin, std::move(region)).first->second;
  by_begin_[begin] = &inserted;
  return inserted;
}

void ShadowMemory::prune_now(const VectorClock& host) {
  for (auto it = regions_.begin(); it != regions_.end();) {
    Region& region = it->second;
    region.history.drop_included_in(host);
    if (region.live || !region.history.empty()) {
      ++it;
    } else {
      by_begin_.erase(it->first);
      it = regions_.erase(it);
    }
  }
  prune_at_ = std::max(kSmallestPrune, 2 * regions_.size());
}

}  // namespace streamsan
