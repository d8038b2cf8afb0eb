#include "capture/inputs/framework.h"

#include "capture/emit.h"
#include "capture/host_guard/pages.h"
#include "capture/host_guard/pinned_guards.h"
#include "capture/inputs/driver_order.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/graph_table.h"
#include "capture/tables/memory_table.h"
#include "capture/tables/stream_table.h"

namespace streamsan::framework {

using Allocator = AllocatorTracker::Allocator;

void block_allocated(Range range, Pool pool, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.ops.note_allocation(range, stack);
    const Allocated event{range, pool, stream_table().id_of(stream, thread), stack};
    // An allocation can reveal a hazard, but a kernel for an op's output follows at once.
    thread.ops.is_in_primitive() ? emit_with_next(thread, event) : emit(thread, event);
  });
}

void segment_found(Range range) noexcept {
  when_active([&](ThreadState&) { memory_table().add_older({range, MemoryKind::device}); });
}

void block_found(Range range, Pool pool, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, Allocated{range, pool, stream_table().id_of(stream, thread), {}, true});
  });
}

void free_requested(Address block) noexcept {
  when_active([&](ThreadState& thread) {
    thread.allocators.begin_free(block);
    thread.ops.note_free(block);
    const FreeRequested event{block, capture_stack(thread)};
    // Its completion or its guards follow at once, unless a capture makes the allocator put them
    // off.
    graph_table().has_open_capture() ? emit_later(thread, event) : emit_with_next(thread, event);
  });
}

void free_completed(Address block) noexcept {
  when_active([&](ThreadState& thread) {
    const FreeCompleted event{block, thread.allocators.complete_free(block)};
    const std::optional<FreeRequested> request = thread.held.take<FreeRequested>();
    request ? emit_later(thread, WholeFree{*request, event}) : emit_later(thread, event);
  });
}

void record_stream_called(Address block, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread,
         RecordStreamCalled{block, stream_table().id_of(stream, thread), capture_stack(thread)});
  });
}

PluggableAllocation::PluggableAllocation() : allocations_before_(this_thread().ops.allocations()) {
  this_thread().allocators.begin_allocation(Allocator::pluggable);
}

PluggableAllocation::~PluggableAllocation() { this_thread().allocators.end_allocation(); }

void PluggableAllocation::report(Range range, StreamHandle stream) const noexcept {
  // Stream-ordered memory has been reported already.
  if (this_thread().ops.allocations() == allocations_before_)
    block_allocated(range, Pool::other, stream);
}

std::size_t pinned_allocation_began(std::size_t bytes) noexcept {
  when_active([&](ThreadState& thread) {
    thread.allocators.begin_allocation(Allocator::pinned);
    if (bytes > 0) bytes = std::max(bytes, page_bytes());
  });
  return bytes;
}

void pinned_allocation_ended(Range range) noexcept {
  when_active([&](ThreadState& thread) {
    thread.allocators.end_allocation();
    if (range.empty()) return;
    memory_table().resolve(range.begin, thread);  // a cached block can be older than the session
    pinned_guards().forget(range);
    emit(thread, Allocated{.range = range, .pool = Pool::pinned, .stack = capture_stack(thread)});
  });
}

void pinned_free_began(Range range) noexcept {
  when_active([&](ThreadState& thread) {
    thread.allocators.begin_pinned_free(range.begin);
    pinned_guards().forget(range);
    emit(thread, FreeRequested{range.begin, capture_stack(thread)});
  });
}

void pinned_free_ended() noexcept {
  when_active([](ThreadState& thread) { thread.allocators.end_free(); });
}

bool is_pinned(Address address) noexcept {
  bool pinned = false;
  if (may_be_pinned({address, address + 1}))
    when_active(
        [&](ThreadState&) { pinned = memory_table().find(address).kind == MemoryKind::pinned; });
  return pinned;
}

void host_accessed(NameId op, std::span<const Access> accesses) noexcept {
  when_active([&](ThreadState& thread) {
    const Source source{op, capture_stack(thread), thread.backward.forward()};
    emit(thread, HostAccessed{source, accesses, driver::RunningHostFunction::on_this_thread()});
  });
}

void host_memory_exported(Range range) noexcept {
  when_active([&](ThreadState& thread) {
    const bool must_ask = memory_table().has_older_memory() && switches.any(Switches::cuda_used);
    if (must_ask ? memory_table().kind_of(range.begin, thread) == MemoryKind::pinned
                 : is_pinned(range.begin))
      guard_exported(range, thread);
  });
}

void uncreated_event_waited(StreamHandle stream) noexcept {
  const char stand_in = 0;
  const auto event = reinterpret_cast<Handle>(&stand_in);
  driver::event_created(event, false);
  driver::event_waited(event, stream);
  driver::event_destroyed(event);
}

}  // namespace streamsan::framework
