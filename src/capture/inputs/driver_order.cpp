#include "capture/inputs/driver_order.h"

#include "capture/emit.h"
#include "capture/inputs/framework_facts.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/event_table.h"
#include "capture/tables/stream_table.h"

namespace streamsan::driver {
namespace {

using Holder = EventTable::Holder;

thread_local EventId host_function_on_thread{};

bool is_frameworks_current(StreamHandle stream) {
  const Handle current = framework::current_stream(stream.device).value_or(stream.handle);
  return std::max(current, kLegacyStream) == std::max(stream.handle, kLegacyStream);
}

}  // namespace

void context_entered(Context context) noexcept {
  when_active([&](ThreadState& thread) { thread.enter_context(context); });
}

void stream_created(StreamHandle stream, bool non_blocking,
                    std::optional<Context> context) noexcept {
  when_active([&](ThreadState& thread) {
    const StreamId id =
        stream_table().add(stream, non_blocking ? StreamKind::non_blocking : StreamKind::blocking,
                           context.value_or(thread.context()), thread);
    // A pool makes all its streams at once, so that line would say nothing about this stream.
    const StackId stack = framework::is_attached() ? StackId{} : capture_stack(thread);
    if (is_set(stack)) emit(thread, StreamDescribed{.stream = id, .made_at = stack});
  });
}

void stream_destroyed(Handle stream) noexcept {
  when_active([&](ThreadState& thread) { stream_table().remove(stream, thread); });
}

void event_created(Handle event, bool shared) noexcept {
  event_destroyed(event);  // if an earlier one's end was not seen
  when_active([&](ThreadState& thread) {
    note_cuda_use();
    if (!shared) emit(thread, EventCreated{event_table().entry_of(event).id});
  });
}

void event_destroyed(Handle event) noexcept {
  when_active([&](ThreadState& thread) {
    const EventId id = event_table().remove(event);
    if (is_set(id)) emit(thread, EventDestroyed{id});
  });
}

void event_recorded(Handle event, StreamHandle stream, bool is_external) noexcept {
  const void* site = __builtin_frame_address(0);
  when_active([&](ThreadState& thread) {
    const StreamId id = stream_table().id_of(stream, thread);
    const bool is_on_other_stream = !is_frameworks_current(stream);
    Address guarded = 0;
    const auto entry = event_table().update(event, [&](EventTable::Entry& entry) {
      guarded = thread.allocators.block_guarded_by_record(site, entry.holder == Holder::program);
      if (guarded != 0) entry.holder = Holder::allocator;
      if (entry.holder == Holder::unknown) entry.holder = Holder::program;
      entry.may_end_collective = entry.holder == Holder::program && is_on_other_stream;
    });
    if (guarded != 0) emit(thread, FreeGuarded{guarded, id});
    emit(thread, EventRecorded{entry.id, id, capture_stack(thread), is_external});
    // The record must get its time before the program can tell another process of it.
    if (entry.is_shared) with_session([](Session&) {});
  });
}

void event_waited(Handle event, StreamHandle stream, bool is_external) noexcept {
  when_active([&](ThreadState& thread) {
    const StreamId id = stream_table().id_of(stream, thread);
    const auto entry = event_table().update(
        event, [](EventTable::Entry& entry) { entry.may_end_collective = false; });
    // A pool waits for each stream that it takes blocks from, also before that has freed any.
    if (entry.holder == Holder::unknown &&
        thread.allocators.is_inside(AllocatorTracker::Allocator::pluggable))
      return;
    emit(thread, EventWaited{entry.id, id, capture_stack(thread), is_external});
  });
}

bool was_recorded(Handle event) noexcept {
  bool recorded = true;
  when_active(
      [&](ThreadState&) { recorded = event_table().entry_of(event).holder != Holder::unknown; });
  return recorded;
}

void device_event_recorded(Handle event, DeviceIndex device, ContextId context) noexcept {
  when_active([&](ThreadState& thread) {
    const auto entry = event_table().update(
        event, [](EventTable::Entry& entry) { entry.holder = Holder::program; });
    emit(thread, DeviceEventRecorded{entry.id, device, context});
  });
}

void device_event_waited(Handle event, DeviceIndex device, ContextId context) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, DeviceEventWaited{event_table().entry_of(event).id, device, context});
  });
}

void value_written(Address word, std::uint64_t value, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, ValueWritten{word, value, stream_table().id_of(stream, thread)});
  });
}

void value_waited(ValueWaited wait, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    wait.source.stack = capture_stack(thread);
    wait.stream = stream_table().id_of(stream, thread);
    emit(thread, wait);
  });
}

EventId host_function_queued(StreamHandle stream) noexcept {
  EventId function{};
  when_active([&](ThreadState& thread) {
    const StreamId id = stream_table().id_of(stream, thread);
    emit(thread, HostFunctionQueued{function = event_table().new_id(), id});
  });
  return function;
}

RunningHostFunction::RunningHostFunction(EventId function) noexcept {
  if (!is_set(function)) return;
  when_active([&](ThreadState& thread) {
    emit(thread, HostFunctionBegan{host_function_on_thread = function});
  });
}

RunningHostFunction::~RunningHostFunction() {
  const EventId function = std::exchange(host_function_on_thread, {});
  if (is_set(function))
    when_active([&](ThreadState& thread) { emit(thread, EventDestroyed{function}); });
}

EventId RunningHostFunction::on_this_thread() noexcept { return host_function_on_thread; }

}  // namespace streamsan::driver
