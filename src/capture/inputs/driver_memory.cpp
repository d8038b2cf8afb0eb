#include "capture/inputs/driver_memory.h"

#include "capture/host_guard/libc_hooks.h"
#include "capture/host_guard/pinned_guards.h"
#include "capture/inputs/framework.h"
#include "capture/inputs/framework_facts.h"
#include "capture/inputs/launch_report.h"
#include "capture/stacks/names.h"
#include "capture/stacks/native_stacks.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/memory_table.h"

namespace streamsan::driver {
namespace {

// Change the table first, so that no guard can be put on the range afterwards.
void end_history(ThreadState& thread, Range range) {
  pinned_guards().forget(range);
  emit(thread, Released{range});
}

}  // namespace

void mapped(const Mapping& mapping) noexcept {
  if (mapping.range.empty()) return;
  when_active([&](ThreadState& thread) {
    note_cuda_use();
    // What was there went without a free, as with its context.
    if (memory_table().add(mapping)) end_history(thread, mapping.range);
    if (mapping.kind == MemoryKind::pinned && switches.any(Switches::guard_all)) hook_libc();
  });
}

void allocated(Range range, DeviceIndex device) noexcept {
  if (range.empty()) return;
  mapped({range, MemoryKind::device});
  when_active([&](ThreadState&) {
    if (!framework::allocates_uncached()) return;
    framework::block_allocated(range, Pool::other,
                               {framework::current_stream(device).value_or(0), device});
  });
}

void pinned(Range range, bool is_registered) noexcept {
  mapped({.range = range, .kind = MemoryKind::pinned, .is_among_pinned = !is_registered});
  when_active([&](ThreadState& thread) {
    if (thread.allocators.is_inside(AllocatorTracker::Allocator::pinned)) return;
    // NVIDIA's libraries order their own buffers in ways that are not seen.
    if (!is_called_by_vendor_library()) guard_exported(range, thread);
  });
}

// Stream-ordered memory exists only between these two points of their streams, which is just how
// two writes of all of it behave.
void allocated_on_stream(Range range, StreamHandle stream) noexcept {
  if (range.empty()) return;
  report_launch(stream, [&](LaunchReport& launch) {
    static const NameId kName = intern_name("cuMemAllocAsync");
    const StackId stack = launch.event.source.stack;
    memory_table().add({.range = range, .kind = MemoryKind::device, .is_stream_ordered = true});
    emit(launch.thread, Allocated{range, Pool::stream_ordered, launch.event.stream, stack});
    launch.thread.ops.note_allocation(range, stack);
    launch.add(Mode::write, Footprint(range));
    launch.event.source.op = {};
    launch.send(kName);
  });
}

// The mapping stays, so that a later use of the memory is seen.
void freed_on_stream(Address address, StreamHandle stream) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    static const NameId kName = intern_name("cuMemFreeAsync");
    ThreadState& thread = launch.thread;
    const Mapping mapping = memory_table().resolve(address, thread);
    if (mapping.range.empty()) return;
    thread.ops.note_free(address);
    launch.add(Mode::write, Footprint(mapping.range));
    launch.event.source.op = {};
    launch.send(kName);
    if (!mapping.is_stream_ordered) memory_table().remove(mapping.range);
    end_history(thread, mapping.range);
    emit(thread, Deallocated{mapping.range, launch.event.stream, launch.event.source.stack});
  });
}

void freed(Address address) noexcept {
  if (address == 0) return;
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.ops.note_free(address);
    const Mapping mapping = memory_table().resolve(address, thread);
    if (mapping.range.empty()) return;
    // Only for such memory does the free not wait for the device.
    if (mapping.is_stream_ordered) {
      const Access all{.mode = Mode::write, .footprint = Footprint(mapping.range)};
      emit(thread, HostAccessed{{intern_name("cuMemFree"), stack}, {&all, 1}});
    }
    unmapped(mapping.range);
    emit(thread, Deallocated{.range = mapping.range, .stack = stack});
  });
}

void unmapped(Range range) noexcept {
  if (range.empty()) return;
  when_active([&](ThreadState& thread) {
    memory_table().remove(range);
    end_history(thread, range);
  });
}

}  // namespace streamsan::driver
