#include "capture/inputs/driver_work.h"
#include "capture/inputs/launch_report.h"
#include "capture/stacks/names.h"
#include "capture/sync_mode/blocking_calls.h"
#include "capture/tables/memory_table.h"

namespace streamsan::driver {
namespace {

void add_transfer(LaunchReport& launch, Mode mode, const Footprint& bytes) {
  const OpStack& ops = launch.thread.ops;
  launch.add(mode, bytes);
  if (!ops.empty() && ops.operands() != nullptr)
    launch.accesses.back().tensor = ops.operands()->label_at(bytes.range().begin);
}

void wait_for_stream(const LaunchReport& launch, bool hidden) {
  ThreadState& thread = launch.thread;
  emit(thread, SyncBegan{thread.id(), SyncTarget::stream, number(launch.event.stream)});
  emit(thread, SyncEnded{thread.id(), true, launch.event.source.stack, hidden});
}

}  // namespace

void copied(StreamHandle stream, const Footprint& destination, const Footprint& source, Form form,
            SourceRead read) noexcept {
  if (destination.range().empty() && source.range().empty()) return;
  MemoryKind from = MemoryKind::device;
  MemoryKind to = MemoryKind::device;
  when_watching_syncs([&](ThreadState& thread) {
    // A side without bytes is a CUDA array.
    if (!source.range().empty()) from = memory_table().kind_of(source.range().begin, thread);
    if (!destination.range().empty())
      to = memory_table().kind_of(destination.range().begin, thread);
    note_copy_returned(thread, to, from, source.range().size(), form == Form::async);
  });
  report_launch(stream, [&](LaunchReport& launch) {
    static const NameId kName = intern_name("memcpy");
    ThreadState& thread = launch.thread;
    const bool on_device = from == MemoryKind::device && to == MemoryKind::device;
    const bool on_host = from != MemoryKind::device && to != MemoryKind::device;
    // A plain upload of pageable memory waits for the stream, but returns once it is staged.
    const bool staged = from == MemoryKind::pageable && to == MemoryKind::device;
    if (!on_device) thread.counts.add_host_copy();
    if (from != MemoryKind::pageable) add_transfer(launch, Mode::read, source);
    if (from == MemoryKind::pinned && read != SourceRead::in_stream_order) {
      emit(thread, HostAccessed{{kName, launch.event.source.stack}, launch.accesses});
      if (read == SourceRead::during_call) launch.accesses.clear();
    }
    if (to != MemoryKind::pageable) add_transfer(launch, Mode::write, destination);
    launch.event.accesses_known = !source.range().empty() && !destination.range().empty();
    if (form == Form::plain && staged) wait_for_stream(launch, thread.blocking.was_hidden());
    launch.send(kName);
    if (on_host || (form == Form::plain && !staged && !on_device))
      wait_for_stream(launch, thread.blocking.was_hidden());
  });
}

void filled(StreamHandle stream, const Footprint& destination, Form form) noexcept {
  if (destination.range().empty()) return;
  report_launch(stream, [&](LaunchReport& launch) {
    static const NameId kName = intern_name("memset");
    const MemoryKind kind = memory_table().kind_of(destination.range().begin, launch.thread);
    add_transfer(launch, Mode::write, destination);
    launch.send(kName);
    if (kind == MemoryKind::pinned && form == Form::plain) wait_for_stream(launch, false);
  });
}

}  // namespace streamsan::driver
