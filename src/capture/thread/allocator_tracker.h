#pragma once

#include <utility>

#include "events/ids.h"

namespace streamsan {

// Tells the driver calls that an allocator makes on this thread from the program's own.
//
// PyTorch's device allocator has no hook for record_stream. Its trace is the events that it
// records, one per stream, right after it is asked to free the block.
class AllocatorTracker {
 public:
  enum class Allocator : std::uint8_t { none, pinned, pluggable };

  void begin_allocation(Allocator allocator) { allocating_ = allocator; }
  void end_allocation() { allocating_ = Allocator::none; }
  [[nodiscard]] bool is_inside(Allocator allocator) const { return allocating_ == allocator; }

  void begin_free(Address block) { free_ = {.block = block}; }
  // Its end is seen too, so each record until then is the allocator's.
  void begin_pinned_free(Address block) { free_ = {.block = block, .is_pinned = true}; }
  // The thread does other work, so the allocator has returned.
  void end_free() { free_ = {}; }
  // Returns whether the allocator held the block back, instead of freeing it at once.
  bool complete_free(Address block) {
    const Free free = std::exchange(free_, {});
    return free.block != block || free.record_site != nullptr;
  }

  // Returns the block whose free this record of an event guards, or zero. The first record after a
  // request surely does. Later ones do if they come from the same loop, and so from the same depth
  // of stack, `site`.
  Address block_guarded_by_record(const void* site, bool is_programs_event) {
    if (free_.is_pinned) return free_.block;
    if (free_.block != 0 && free_.record_site == nullptr) free_.record_site = site;
    if (free_.record_site != site || is_programs_event) end_free();
    return free_.block;
  }

 private:
  struct Free {
    Address block = 0;
    const void* record_site = nullptr;
    bool is_pinned = false;
  };

  Free free_;
  Allocator allocating_ = Allocator::none;
};

}  // namespace streamsan
