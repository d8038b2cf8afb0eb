#include "capture/inputs/driver_order.h"

#include "capture/recorder.h"
#include "capture/stacks/stacks.h"
#include "capture/sync_mode/blocking_calls.h"

namespace streamsan::driver {
namespace {

using Holder = Handles::Holder;

// PyTorch's allocator has no hook for record_stream. Its trace is the events that it records, one
// per stream, right after it is asked to free the block. The first record after such a request is
// surely one; later ones are if they come from the same loop, and so from the same depth of stack.
bool guards_open_free(ThreadState& thread, Holder holder, const void* site) {
  OpenFree& free = thread.open_free;
  if (free.is_pinned) return true;
  if (free.block != 0 && free.record_site == nullptr) free.record_site = site;
  if (free.record_site != site || holder == Holder::program) free = {};
  return free.block != 0;
}

SyncBegan sync_for(Recorder& recorder, const ThreadState& thread, const Awaited& awaited) {
  std::uint64_t id = awaited.device;
  if (awaited.target == SyncTarget::stream) {
    id = number(recorder.stream({awaited.handle, awaited.device}, thread));
  } else if (awaited.target == SyncTarget::event) {
    id = number(recorder.handles.event(awaited.handle).id);
  }
  return {thread.id, awaited.target, id, awaited.context.value_or(thread.context.id)};
}

void begin_sync(Recorder& recorder, ThreadState& thread, const Awaited& awaited) {
  const SyncBegan sync = sync_for(recorder, thread, awaited);
  ++recorder.order_version;
  recorder.emit(sync);
}

bool is_watchdog(const Recorder& recorder, const ThreadState& thread) {
  return recorder.framework_attached && !thread.does_work && !has_python_frames();
}

bool is_frameworks_current(const Recorder& recorder, StreamHandle stream) {
  const auto read = recorder.current_stream.load();
  return read == nullptr ||
         std::max(read(stream.device), kLegacyStream) == std::max(stream.handle, kLegacyStream);
}

// A library's polling would order the program's work by the luck of timing.
bool is_librarys_query(Recorder& recorder, ThreadState& thread, const Awaited& awaited) {
  if (thread.inside_pinned_allocation || is_watchdog(recorder, thread)) return true;
  return awaited.target == SyncTarget::event &&
         recorder.handles.event(awaited.handle).holder == Holder::allocator;
}

void end_sync(bool succeeded, bool may_be_hidden) {
  when_active([&](ThreadState& thread) {
    const SyncEnded event{thread.id, succeeded, capture_stack(thread),
                          may_be_hidden && thread.blocking.hidden};
    locked(thread, [&](Recorder& recorder) { recorder.end_sync(event); });
  });
}

void forget_event(Recorder& recorder, Handle event) {
  const EventId id = recorder.handles.remove_event(event);
  if (is_set(id)) recorder.emit(EventDestroyed{id});
}

}  // namespace

void context_entered(Context context) noexcept {
  when_active([&](ThreadState& thread) { thread.context = context; });
}

void stream_created(StreamHandle stream, bool non_blocking,
                    std::optional<Context> context) noexcept {
  when_active([&](ThreadState& thread) {
    // A pool makes all its streams at once, so that line would say nothing about this stream.
    const StackId stack = the_recorder().framework_attached ? StackId{} : capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      recorder.descriptions.erase({stream.handle, stream.device});
      const StreamId id = recorder.add_stream(
          stream, non_blocking ? StreamKind::non_blocking : StreamKind::blocking, thread.id,
          context.value_or(thread.context));
      if (is_set(stack)) recorder.emit(StreamDescribed{.stream = id, .made_at = stack});
    });
  });
}

void stream_destroyed(Handle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    const StreamId id = recorder.handles.remove_stream(stream);
    if (is_set(id)) recorder.emit(StreamDestroyed{id});
    std::erase_if(recorder.descriptions,
                  [&](const auto& entry) { return entry.first.first == stream; });
  });
}

void event_created(Handle event, bool shared) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.session->note_cuda_use();
    forget_event(recorder, event);
    if (!shared) recorder.emit(EventCreated{recorder.handles.event(event).id});
  });
}

void event_destroyed(Handle event) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) { forget_event(recorder, event); });
}

void event_recorded(Handle event, StreamHandle stream, bool is_external) noexcept {
  const void* site = __builtin_frame_address(0);
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      const StreamId id = recorder.stream(stream, thread);
      Handles::EventEntry& entry = recorder.handles.event(event);
      ++recorder.order_version;
      if (guards_open_free(thread, entry.holder, site)) {
        entry.holder = Holder::allocator;
        recorder.emit(FreeGuarded{thread.open_free.block, id});
      }
      if (entry.holder == Holder::unknown) entry.holder = Holder::program;
      entry.may_end_collective =
          entry.holder == Holder::program && !is_frameworks_current(recorder, stream);
      recorder.emit(EventRecorded{entry.id, id, stack, is_external});
    });
  });
}

void event_waited(Handle event, StreamHandle stream, bool is_external) noexcept {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    thread.open_free = {};
    locked(thread, [&](Recorder& recorder) {
      const StreamId id = recorder.stream(stream, thread);
      Handles::EventEntry& entry = recorder.handles.event(event);
      // A pool waits for each stream that it takes blocks from, also before that has freed any.
      if (thread.inside_pluggable_allocator && entry.holder == Holder::unknown) return;
      entry.may_end_collective = false;
      if (is_external) ++recorder.order_version;
      recorder.emit(EventWaited{entry.id, id, stack, is_external});
    });
  });
}

bool was_recorded(Handle event) noexcept {
  bool recorded = true;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorded = recorder.handles.event(event).holder != Holder::unknown;
  });
  return recorded;
}

void device_event_recorded(Handle event, DeviceIndex device, ContextId context) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    ++recorder.order_version;
    recorder.handles.event(event).holder = Holder::program;
    recorder.emit(DeviceEventRecorded{recorder.handles.event(event).id, device, context});
  });
}

void device_event_waited(Handle event, DeviceIndex device, ContextId context) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.emit(DeviceEventWaited{recorder.handles.event(event).id, device, context});
  });
}

void value_written(Address word, std::uint64_t value, StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const StreamId id = recorder.stream(stream, thread);
    ++recorder.order_version;
    recorder.emit(ValueWritten{word, value, id});
  });
}

void value_waited(ValueWaited wait, StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    wait.source.stack = capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      wait.stream = recorder.stream(stream, thread);
      recorder.emit(wait);
    });
  });
}

EventId host_function_queued(StreamHandle stream) noexcept {
  EventId function{};
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const StreamId id = recorder.stream(stream, thread);
    ++recorder.order_version;
    recorder.emit(HostFunctionQueued{function = recorder.handles.new_event(), id});
  });
  return function;
}

RunningHostFunction::RunningHostFunction(EventId function) noexcept {
  if (!is_set(function)) return;
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    recorder.emit(HostFunctionBegan{thread.host_function = function});
    recorder.lift_ended_guards();
  });
}

RunningHostFunction::~RunningHostFunction() {
  const EventId function = std::exchange(this_thread().host_function, {});
  if (!is_set(function)) return;
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.emit(EventDestroyed{function}); });
}

void sync_began(const Awaited& awaited) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    thread.open_free = {};
    begin_sync(recorder, thread, awaited);
  });
  note_sync_began(awaited.target);
}

void sync_ended(bool succeeded) noexcept {
  if (succeeded) note_sync_returned();
  end_sync(succeeded, succeeded);
}

void query_succeeded(const Awaited& awaited) noexcept {
  bool counts = false;
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    counts = !is_librarys_query(recorder, thread, awaited);
    if (counts) return begin_sync(recorder, thread, awaited);
    if (awaited.target != SyncTarget::event || !is_watchdog(recorder, thread)) return;
    Handles::EventEntry& entry = recorder.handles.event(awaited.handle);
    if (std::exchange(entry.may_end_collective, false)) recorder.emit(CollectiveRetired{entry.id});
  });
  if (counts) end_sync(true, false);
}

Query classify_query(const Awaited& awaited) noexcept {
  Query query = Query::already_ordered;
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const SyncBegan sync = sync_for(recorder, thread, awaited);
    if (recorder.session->analysis().is_needless(sync)) return;
    query = is_librarys_query(recorder, thread, awaited) ? Query::by_library : Query::by_program;
  });
  return query;
}

}  // namespace streamsan::driver
