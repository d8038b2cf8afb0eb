#pragma once

#include <map>
#include <optional>

#include "analysis/races/history.h"
#include "base/hash_map.h"

namespace streamsan {

// A block that is or was allocated, or a stretch of memory that was accessed without one.
struct Region {
  Range range;
  bool live = false;
  Owner owner;  // the latest, also after its free
  History history;
};

// Disjoint regions, each with its history. A history outlives its block's free and passes to the
// blocks that are later cut from the same addresses.
class ShadowMemory {
 public:
  Region& allocate(Range range, const Owner& owner, const VectorClock& forgotten);
  // Forgets the range and its history.
  void release(Range range, const VectorClock& forgotten);

  Region* starting_at(Address address) {
    const auto* found = lookup(by_begin_, address);
    return found != nullptr ? &(*found)->second : nullptr;
  }
  Region* containing(Address address);
  // The first address after this one at which a region begins or ends.
  Address next_boundary(Address address);
  // What a kernel can reach through a pointer. Nothing for a doubtful one into a freed block.
  std::optional<Access> to_end_of_block(Access pointer);

  // Visits regions that cover the whole range, making ownerless ones for the gaps.
  template <class Visit>
  void cover(Range range, Visit&& visit) {
    for (Address next = range.begin; next < range.end;) {
      Region* region = starting_at(next);
      if (region == nullptr) region = &containing_or_gap({next, range.end});
      visit(*region);
      next = region->range.end;
    }
  }

  // Visits the existing regions that intersect the range.
  template <class Visit>
  void for_each(Range range, Visit&& visit) {
    for (auto it = first_ending_after(range.begin); it != regions_.end() && it->first < range.end;
         ++it) {
      visit(it->second);
    }
  }

  // Drops what the clock includes. Amortised: does nothing until the regions have doubled.
  void prune(const VectorClock& forgotten) {
    if (regions_.size() >= prune_at_) prune_now(forgotten);
  }

  [[nodiscard]] std::size_t size() const { return regions_.size(); }

 private:
  using Regions = std::map<Address, Region>;
  using Node = Regions::node_type;
  static constexpr std::size_t kSmallestPrune = 1024;
  static constexpr std::size_t kSpareNodes = 256;

  Regions::iterator first_ending_after(Address address);
  Region& containing_or_gap(Range range);
  Node make_node(Range range);
  Node extract(Regions::iterator region);
  Regions::iterator insert(Node node, Regions::iterator next);
  // For a free region, which is worth keeping only for its history. Gives it, or else `next`.
  Regions::iterator insert_or_recycle(Node node, Regions::iterator next);
  // Moves the range's history from all regions to `carved`. Returns the region after the range.
  Regions::iterator carve(Range range, const VectorClock& forgotten, History& carved);
  void prune_now(const VectorClock& forgotten);

  Regions regions_;
  HashMap<Address, Regions::iterator> by_begin_;  // most accesses start at a block's first byte
  std::vector<Node> spare_nodes_;                 // blocks are split and joined all the time
  std::size_t prune_at_ = kSmallestPrune;
};

}  // namespace streamsan
