#include "analysis/races/shadow_memory.h"

#include <utility>

#include "base/assert.h"

namespace streamsan {

Region& ShadowMemory::allocate(Range range, const Owner& owner, const VectorClock& forgotten) {
  Region* region = starting_at(range.begin);
  if (region != nullptr && region->range == range) {
    region->history.hand_over(region->owner);
  } else {
    Node node = make_node(range);
    const auto next = carve(range, forgotten, node.mapped().history);
    region = &insert(std::move(node), next)->second;
  }
  region->live = true;
  region->owner = owner;
  return *region;
}

void ShadowMemory::release(Range range, const VectorClock& forgotten) {
  // An access that reached beyond the range is also in the histories around it.
  Range reach = range;
  for_each(range, [&](const Region& region) {
    for (const PastAccess& past : region.history.entries()) {
      reach = reach.hull(past.access.footprint.range());
    }
  });
  History dropped;
  carve(range, forgotten, dropped);
  for_each(reach, [&](Region& region) { region.history.cut_out(range, region.range); });
}

ShadowMemory::Regions::iterator ShadowMemory::carve(Range range, const VectorClock& forgotten,
                                                    History& carved) {
  auto next = first_ending_after(range.begin);
  while (next != regions_.end() && next->first < range.end) {
    Node node = extract(next++);
    Region& old = node.mapped();
    old.live = false;
    old.history.hand_over(old.owner);
    carved.inherit(old.history, range.intersection(old.range), forgotten);
    if (const Range head{old.range.begin, range.begin}; !head.empty()) {
      Node rest = make_node(head);
      rest.mapped().owner = old.owner;
      rest.mapped().history.inherit(old.history, head, forgotten);
      insert_or_recycle(std::move(rest), next);
    }
    // The usual case, a block cut from the front of a larger one, copies no history twice.
    node.key() = old.range.begin = range.end;
    old.history.drop_if([&](const PastAccess& past) {
      return forgotten.includes(past.actor.epoch) ||
             !past.access.footprint.range().intersects(old.range);
    });
    next = insert_or_recycle(std::move(node), next);
  }
  return next;
}

ShadowMemory::Regions::iterator ShadowMemory::first_ending_after(Address address) {
  if (const auto* found = lookup(by_begin_, address)) return *found;
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return after;
  const auto before = std::prev(after);
  return before->second.range.end > address ? before : after;
}

Region* ShadowMemory::containing(Address address) {
  const auto it = first_ending_after(address);
  return it != regions_.end() && it->first <= address ? &it->second : nullptr;
}

Address ShadowMemory::next_boundary(Address address) {
  const auto next = first_ending_after(address);
  if (next == regions_.end()) return Footprint::kAddressLimit;
  return next->first > address ? next->first : next->second.range.end;
}

std::optional<Access> ShadowMemory::to_end_of_block(Access pointer) {
  const Range range = pointer.footprint.range();
  const auto next = first_ending_after(range.begin);
  if (next == regions_.end()) return pointer;
  const Region& block = next->second;
  if (block.owner.serial == 0 || block.range.begin >= range.end) return pointer;
  if (!block.range.contains(range.begin)) return std::nullopt;  // between an allocator's blocks
  if (!block.live && pointer.extent == Extent::uncertain) return std::nullopt;
  pointer.footprint = Footprint({range.begin, block.range.end});
  return pointer;
}

Region& ShadowMemory::containing_or_gap(Range range) {
  const auto it = first_ending_after(range.begin);
  if (it != regions_.end()) {
    if (it->first <= range.begin) return it->second;
    range.end = std::min(range.end, it->first);
  }
  return insert(make_node(range), it)->second;
}

ShadowMemory::Node ShadowMemory::make_node(Range range) {
  if (spare_nodes_.empty()) return Regions{{range.begin, {.range = range}}}.extract(range.begin);
  Node node = std::move(spare_nodes_.back());
  spare_nodes_.pop_back();
  node.key() = range.begin;
  node.mapped() = {.range = range, .history = std::move(node.mapped().history)};
  return node;
}

ShadowMemory::Regions::iterator ShadowMemory::insert(Node node, Regions::iterator next) {
  const auto inserted = regions_.insert(next, std::move(node));
  STREAMSAN_ASSERT(inserted->first == inserted->second.range.begin);
  STREAMSAN_ASSERT(next == regions_.end() || inserted->second.range.end <= next->first);
  return by_begin_[inserted->first] = inserted;
}

ShadowMemory::Regions::iterator ShadowMemory::insert_or_recycle(Node node, Regions::iterator next) {
  if (!node.mapped().history.empty()) return insert(std::move(node), next);
  if (spare_nodes_.size() < kSpareNodes) spare_nodes_.push_back(std::move(node));
  return next;
}

ShadowMemory::Node ShadowMemory::extract(Regions::iterator region) {
  by_begin_.erase(region->first);
  return regions_.extract(region);
}

void ShadowMemory::prune_now(const VectorClock& forgotten) {
  for (auto it = regions_.begin(); it != regions_.end();) {
    const auto region = it++;
    region->second.history.drop_included_in(forgotten);
    if (!region->second.live && region->second.history.empty()) extract(region);
  }
  prune_at_ = std::max(kSmallestPrune, 2 * regions_.size());
}

}  // namespace streamsan
