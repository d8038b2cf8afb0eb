#include "virtual/redirection/allocator_blocks.h"

#include <c10/cuda/CUDACachingAllocator.h>

#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {

void follow_allocator_blocks() {
  namespace caching = c10::cuda::CUDACachingAllocator;
  if (caching::name() != "native")
    return;  // the others' blocks come from the driver, or are unknown
  caching::attachAllocatorTraceTracker([](const caching::TraceEntry& entry) {
    if (entry.action_ == caching::TraceEntry::FREE_REQUESTED) note_block_freed(entry.addr_);
    if (entry.action_ != caching::TraceEntry::ALLOC) return;
    note_block_allocated({entry.addr_, entry.addr_ + entry.size_},
                         entry.mempool_.first != 0 || entry.mempool_.second != 0);
  });
}

}  // namespace streamsan::virtual_gpu
