#include "capture/inputs/driver_memory.h"

#include "capture/host_guard/libc_hooks.h"
#include "capture/inputs/framework.h"
#include "capture/inputs/launches.h"

namespace streamsan::driver {
namespace {

void end_history(Recorder& recorder, Range range) {
  recorder.host_guard.unwatch(range);
  recorder.emit(Released{range});
}

}  // namespace

void mapped(const Mapping& mapping) noexcept {
  if (mapping.range.empty()) return;
  bool is_guarded = false;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.session->note_cuda_use();
    // What was there went without a free, as with its context.
    if (recorder.memory.intersects(mapping.range)) end_history(recorder, mapping.range);
    recorder.add_mapping(mapping);
    is_guarded = mapping.kind == MemoryKind::pinned && recorder.session->options().guard_host;
  });
  if (is_guarded) hook_libc();
}

void allocated(Range range, DeviceIndex device) noexcept {
  if (range.empty()) return;
  mapped({range, MemoryKind::device});
  const Recorder& recorder = the_recorder();
  const auto is_uncached = recorder.allocates_uncached.load();
  const auto current_stream = recorder.current_stream.load();
  if (recorder.framework_attached && is_uncached != nullptr && current_stream != nullptr &&
      is_uncached()) {
    framework::block_allocated(range, Pool::other, {current_stream(device), device});
  }
}

void pinned(Range range, bool is_registered) noexcept {
  mapped({.range = range, .kind = MemoryKind::pinned, .is_among_pinned = !is_registered});
  if (!this_thread().inside_pinned_allocation) guard_exported(range);
}

// Stream-ordered memory exists only between these two points of their streams, which is just how
// two writes of all of it behave.
void allocated_on_stream(Range range, StreamHandle stream) noexcept {
  if (range.empty()) return;
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    recorder.memory.add({.range = range, .kind = MemoryKind::device, .is_stream_ordered = true});
    recorder.emit(Allocated{range, Pool::stream_ordered, launch.stream, launch.source.stack});
    ++thread.allocations;
    if (!thread.ops.empty())
      thread.blocks.push_back({range, thread.allocations, launch.source.stack});
    thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(range)});
    launch.source.op = {};
    emit_launch(recorder, thread, launch, "cuMemAllocAsync");
  });
}

// The mapping stays, so that a later use of the memory is seen.
void freed_on_stream(Address address, StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    if (recorder.memory_kind(address) == MemoryKind::pageable) return;
    const Mapping* mapping = recorder.memory.find(address);
    if (mapping == nullptr) return;
    const Range range = mapping->range;
    thread.forget_block(address);
    thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(range)});
    launch.source.op = {};
    emit_launch(recorder, thread, launch, "cuMemFreeAsync");
    end_history(recorder, range);
    recorder.emit(Deallocated{range, launch.stream, launch.source.stack});
    if (!mapping->is_stream_ordered) recorder.memory.remove(range);
  });
}

void freed(Address address) noexcept {
  if (address == 0) return;
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.forget_block(address);
    locked(thread, [&](Recorder& recorder) {
      if (recorder.memory_kind(address) == MemoryKind::pageable) return;
      const Mapping* mapping = recorder.memory.find(address);
      if (mapping == nullptr) return;
      const Range range = mapping->range;
      // Only for such memory does the free not wait for the device.
      if (mapping->is_stream_ordered) {
        const Access all{.mode = Mode::write, .footprint = Footprint(range)};
        recorder.emit(HostAccessed{{recorder.name("cuMemFree"), stack}, {&all, 1}});
      }
      recorder.memory.remove(range);
      end_history(recorder, range);
      recorder.emit(Deallocated{.range = range, .stack = stack});
    });
  });
}

void unmapped(Range range) noexcept {
  if (range.empty()) return;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.memory.remove(range);
    end_history(recorder, range);
  });
}

}  // namespace streamsan::driver
