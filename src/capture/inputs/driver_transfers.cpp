#include "capture/inputs/driver_work.h"
#include "capture/inputs/launches.h"
#include "capture/sync_mode/blocking_calls.h"

namespace streamsan::driver {
namespace {

void add_transfer(ThreadState& thread, Mode mode, const Footprint& footprint) {
  const bool has_op = !thread.ops.empty() && thread.operands != nullptr;
  thread.scratch.push_back(
      {.mode = mode,
       .footprint = footprint,
       .tensor = has_op ? thread.operands->label_at(footprint.range().begin) : TensorLabel{}});
}

// Nothing blocks in a capture.
void wait_for(Recorder& recorder, const ThreadState& thread, const Launched& launch, bool hidden) {
  if (!recorder.session->analysis().last_launch(launch.stream)) return;
  ++recorder.order_version;
  recorder.emit(SyncBegan{thread.id, SyncTarget::stream, number(launch.stream)});
  recorder.end_sync({thread.id, true, launch.source.stack, hidden});
}

}  // namespace

void copied(StreamHandle stream, const Footprint& destination, const Footprint& source, Form form,
            SourceRead read) noexcept {
  if (destination.range().empty() && source.range().empty()) return;
  note_copy_returned(destination.range().begin, source.range().begin, source.range().size(),
                     form == Form::async);
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    // A side without bytes is a CUDA array.
    const auto kind_of = [&](const Footprint& side) {
      return side.range().empty() ? MemoryKind::device : recorder.memory_kind(side.range().begin);
    };
    const MemoryKind from = kind_of(source);
    const MemoryKind to = kind_of(destination);
    if (from != MemoryKind::device || to != MemoryKind::device) ++thread.copies;
    if (from != MemoryKind::pageable) add_transfer(thread, Mode::read, source);
    if (from == MemoryKind::pinned && read != SourceRead::in_stream_order) {
      recorder.emit(HostAccessed{{recorder.name("memcpy"), launch.source.stack}, thread.scratch});
      if (read == SourceRead::during_call) thread.scratch.clear();
    }
    if (to != MemoryKind::pageable) add_transfer(thread, Mode::write, destination);
    launch.accesses_known = !source.range().empty() && !destination.range().empty();
    // A plain upload of pageable memory waits for the stream, but returns once it is staged.
    const bool staged = from == MemoryKind::pageable && to == MemoryKind::device;
    const bool on_device = from == MemoryKind::device && to == MemoryKind::device;
    const bool on_host = from != MemoryKind::device && to != MemoryKind::device;
    if (form == Form::plain && staged) wait_for(recorder, thread, launch, thread.blocking.hidden);
    emit_launch(recorder, thread, launch, "memcpy");
    if (on_host || (form == Form::plain && !staged && !on_device))
      wait_for(recorder, thread, launch, thread.blocking.hidden);
  });
}

void filled(StreamHandle stream, const Footprint& destination, Form form) noexcept {
  if (destination.range().empty()) return;
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    const bool is_pinned = recorder.memory_kind(destination.range().begin) == MemoryKind::pinned;
    add_transfer(thread, Mode::write, destination);
    emit_launch(recorder, thread, launch, "memset");
    if (is_pinned && form == Form::plain) wait_for(recorder, thread, launch, false);
  });
}

}  // namespace streamsan::driver
