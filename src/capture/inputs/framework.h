#pragma once

// What PyTorch reports beside the ops in ThreadState: its allocators, and the host's accesses.

#include <span>

#include "capture/handles.h"

namespace streamsan::framework {

void block_allocated(Range range, Pool pool, StreamHandle stream) noexcept;
// A segment or block that is older than the observation.
void segment_found(Range range) noexcept;
void block_found(Range range, Pool pool, StreamHandle stream) noexcept;
void free_requested(Address block) noexcept;
void free_completed(Address block) noexcept;
void record_stream_called(Address block, StreamHandle stream) noexcept;

// Lives while a pluggable allocator runs, which may hand out a block with no driver call at all.
class PluggableAllocation {
 public:
  PluggableAllocation();
  PluggableAllocation(const PluggableAllocation&) = delete;
  PluggableAllocation& operator=(const PluggableAllocation&) = delete;
  ~PluggableAllocation();

  void report(Range range, StreamHandle stream) const noexcept;

 private:
  std::uint64_t allocations_before_;
};

// Queries between these two calls are the allocator's.
// Returns the bytes to ask for, since a guarded block needs pages of its own.
std::size_t pinned_allocation_began(std::size_t bytes) noexcept;
void pinned_allocation_ended(Range range) noexcept;
// Events that are recorded between these two calls are the allocator's.
void pinned_free_began(Range range) noexcept;
void pinned_free_ended() noexcept;

// False for pinned memory that is older than the observation and in no copy since.
bool is_pinned(Address address) noexcept;
void host_accessed(NameId op, std::span<const Access> accesses) noexcept;
// The program has got a raw pointer to the memory, if that is pinned.
void host_memory_exported(Range range) noexcept;

// PyTorch creates an event only when it is first recorded, so the driver never sees this wait.
void uncreated_event_waited(StreamHandle stream) noexcept;

}  // namespace streamsan::framework
