#include "capture/inputs/framework.h"

#include "capture/host_guard/pages.h"
#include "capture/host_guard/pinned_guards.h"
#include "capture/inputs/driver_order.h"
#include "capture/recorder.h"
#include "capture/stacks/stacks.h"

namespace streamsan::framework {

void set_attached(bool attached) { the_recorder().framework_attached = attached; }

void set_queries(const Queries& queries) {
  Recorder& recorder = the_recorder();
  recorder.current_stream = queries.current_stream;
  recorder.is_inside_nccl_group = queries.is_inside_nccl_group;
  recorder.allocates_uncached = queries.allocates_uncached;
}

void block_allocated(Range range, Pool pool, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.open_free = {};
    if (!thread.ops.empty()) thread.blocks.push_back({range, ++thread.allocations, stack});
    locked(thread, [&](Recorder& recorder) {
      const StreamId id = recorder.stream(stream, thread);
      recorder.emit(Allocated{range, pool, id, stack});
    });
  });
}

void segment_found(Range range) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.began_late = true;
    recorder.add_mapping({range, MemoryKind::device});
  });
}

void block_found(Range range, Pool pool, StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const StreamId id = recorder.stream(stream, thread);
    const Region* known = recorder.session->analysis().block_at(range.begin);
    if (known == nullptr || !known->live) {
      recorder.emit(Allocated{.range = range, .pool = pool, .stream = id});
    }
  });
}

void free_requested(Address block) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.open_free = {.block = block};
    thread.forget_block(block);
    locked(thread, [&](Recorder& recorder) { recorder.emit(FreeRequested{block, stack}); });
  });
}

void free_completed(Address block) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const OpenFree free = std::exchange(thread.open_free, {});
    recorder.emit(FreeCompleted{block, free.block != block || free.record_site != nullptr});
  });
}

void record_stream_called(Address block, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      const StreamId id = recorder.stream(stream, thread);
      recorder.emit(RecordStreamCalled{block, id, stack});
    });
  });
}

std::size_t pinned_allocation_began(std::size_t bytes) noexcept {
  when_active([&](ThreadState& thread) {
    thread.inside_pinned_allocation = true;
    if (bytes > 0) bytes = std::max(bytes, page_bytes());
  });
  return bytes;
}

void pinned_allocation_ended(Range range) noexcept {
  when_active([&](ThreadState& thread) {
    thread.inside_pinned_allocation = false;
    if (range.empty()) return;
    const StackId stack = capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      recorder.memory_kind(range.begin);  // a cached block can be older than the session
      recorder.host_guard.unwatch(range);
      recorder.emit(Allocated{.range = range, .pool = Pool::pinned, .stack = stack});
    });
  });
}

void pinned_free_began(Range range) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.open_free = {.block = range.begin, .is_pinned = true};
    locked(thread, [&](Recorder& recorder) {
      recorder.host_guard.unwatch(range);
      recorder.emit(FreeRequested{range.begin, stack});
    });
  });
}

void pinned_free_ended() noexcept {
  when_active([](ThreadState& thread) { thread.open_free = {}; });
}

bool is_pinned(Address address) noexcept {
  if (!may_be_pinned({address, address + 1})) return false;
  bool pinned = false;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    const Mapping* mapping = recorder.memory.find(address);
    pinned = mapping != nullptr && mapping->kind == MemoryKind::pinned;
  });
  return pinned;
}

void host_accessed(NameId op, std::span<const Access> accesses) noexcept {
  when_active([&](ThreadState& thread) {
    const Source source{op, capture_stack(thread), thread.backward.forward};
    locked(thread, [&](Recorder& recorder) {
      recorder.emit(HostAccessed{source, accesses, thread.host_function});
    });
  });
}

void host_memory_exported(Range range) noexcept {
  bool pinned = is_pinned(range.begin);
  if (!pinned && the_recorder().began_late) {
    with_recorder([&](Recorder& recorder, ThreadState&) {
      pinned =
          recorder.session->saw_cuda() && recorder.memory_kind(range.begin) == MemoryKind::pinned;
    });
  }
  if (pinned) guard_exported(range);
}

void collective_deferred() noexcept {
  when_active([](ThreadState& thread) {
    CollectiveGroup& group = thread.group;
    if (std::exchange(group.launched, false)) group.accesses.clear();
    group.op = thread.ops.back().name;
    thread.operands->append_device_accesses(group.accesses);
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
