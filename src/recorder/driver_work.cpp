#include "recorder/driver_work.h"

#include "recorder/blocking_calls.h"
#include "recorder/host_faults.h"
#include "recorder/recorder.h"
#include "recorder/stacks.h"

namespace streamsan::driver {
namespace {

// Runs `action(recorder, thread, launch)` under the lock, with the launch's stream and source set.
template <class Action>
void with_launch(StreamHandle stream, Action&& action) noexcept {
  when_active([&](ThreadState& thread) {
    Launched launch{
        .source = {.stack = capture_stack(thread), .origin_stack = thread.backward.forward}};
    if (!thread.ops.empty()) {
      launch.source.op = thread.ops.back().name;
      launch.call = thread.ops.back().call;
    }
    thread.open_free = {};
    thread.does_work = true;
    ++thread.launches;
    thread.scratch.clear();
    locked(thread, [&](Recorder& recorder) {
      launch.stream = recorder.stream(stream, thread);
      action(recorder, thread, launch);
    });
  });
}

void emit_launch(Recorder& recorder, ThreadState& thread, Launched& launch,
                 const char* name_without_op) {
  if (!is_set(launch.source.op)) launch.source.op = recorder.name(name_without_op);
  launch.accesses = thread.scratch;
  recorder.emit(launch);
}

void add_transfer(ThreadState& thread, Mode mode, const Footprint& footprint) {
  const bool has_op = !thread.ops.empty() && thread.operands != nullptr;
  thread.scratch.push_back(
      {.mode = mode,
       .footprint = footprint,
       .tensor = has_op ? thread.operands->label_at(footprint.range().begin) : TensorLabel{}});
}

void wait_for(Recorder& recorder, const ThreadState& thread, const Launched& launch) {
  ++recorder.order_version;
  recorder.emit(SyncBegan{thread.id, SyncTarget::stream, number(launch.stream)});
  recorder.end_sync({thread.id, true, launch.source.stack, thread.blocking.hidden});
}

void release(Recorder& recorder, Range range) {
  recorder.host_guard.lift(range);
  recorder.memory.remove(range);
  recorder.emit(Released{range});
}

void note_ignored_stream(Recorder& recorder, const ThreadState& thread, DeviceIndex device,
                         Launched& launch) {
  const auto read = recorder.current_stream.load();
  if (read == nullptr) return;
  const StreamId current = recorder.stream({read(device), device}, thread);
  if (current != launch.stream) launch.source.ignored_stream = current;
}

// A kernel may touch anything from its pointer to the end of the allocation.
void add_pointee(Recorder& recorder, ThreadState& thread, const Pointer& pointer) {
  const Mapping* mapping = recorder.memory.find(pointer.address);
  if (mapping == nullptr) return;
  thread.scratch.push_back({.mode = pointer.mode,
                            .extent = pointer.inside_struct ? Extent::uncertain : Extent::guessed,
                            .footprint = Footprint({pointer.address, mapping->range.end})});
}

void forget_graph(Recorder& recorder, Handle graph) {
  const GraphId unused = recorder.handles.remove_graph(graph);
  if (is_set(unused)) recorder.emit(GraphDestroyed{unused});
}

}  // namespace

bool op_describes_launch() noexcept {
  bool describes = true;
  when_active([&](ThreadState& thread) {
    describes =
        !thread.ops.empty() && thread.ops.back().described != Described::by_kernel_arguments;
  });
  return describes;
}

void op_kernel_launched(StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    if (thread.ops.empty()) return;
    OpScope& op = thread.ops.back();
    if (!op.is_builtin) note_ignored_stream(recorder, thread, stream.device, launch);
    if (op.described == Described::by_declaration) {
      thread.scratch = thread.declarations.back();
      emit_launch(recorder, thread, launch, "kernel");
      return;
    }
    // If nothing can tell this launch from the op's last one, only new blocks need adding.
    if (op.launch_stream != launch.stream || op.launch_order_version != recorder.order_version) {
      if (thread.operands) thread.operands->append_device_accesses(thread.scratch);
      op.launch_allocations = 0;
    }
    for (const auto& block : std::span(thread.blocks).subspan(op.first_block)) {
      if (block.ordinal <= op.launch_allocations || block.range.empty()) continue;
      if (op.is_builtin && block.stack != launch.source.stack) continue;  // a hook's own tensor
      thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(block.range)});
    }
    op.launch_stream = launch.stream;
    op.launch_order_version = recorder.order_version;
    op.launch_allocations = thread.allocations;
    emit_launch(recorder, thread, launch, "kernel");
  });
}

void bare_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    launch.source.op = kernel.name;
    launch.call = {};
    if (kernel.is_collective && !thread.group.accesses.empty()) {
      launch.source.op = thread.group.op;
      thread.scratch = thread.group.accesses;
      thread.group.launched = true;
    } else {
      launch.accesses_known = kernel.arguments_known;
      launch.reaches_block_ends = true;
      note_ignored_stream(recorder, thread, stream.device, launch);
      for (const Pointer& pointer : kernel.pointers) add_pointee(recorder, thread, pointer);
    }
    emit_launch(recorder, thread, launch, "kernel");
  });
}

void copied(StreamHandle stream, const Footprint& destination, const Footprint& source,
            Form form) noexcept {
  if (destination.range().empty() && source.range().empty()) return;
  note_copy_returned(destination.range().begin, source.range().begin, source.range().size(),
                     form == Form::async);
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    const MemoryKind from = recorder.memory_kind(source.range().begin);
    const MemoryKind to = recorder.memory_kind(destination.range().begin);
    ++thread.copies;
    if (from != MemoryKind::pageable) add_transfer(thread, Mode::read, source);
    if (to != MemoryKind::pageable) add_transfer(thread, Mode::write, destination);
    // A plain upload of pageable memory waits for the stream, but returns once it is staged.
    const bool staged = from == MemoryKind::pageable && to == MemoryKind::device;
    const bool on_device = from == MemoryKind::device && to == MemoryKind::device;
    if (form == Form::plain && staged) wait_for(recorder, thread, launch);
    emit_launch(recorder, thread, launch, "memcpy");
    if (form == Form::plain && !staged && !on_device) {
      wait_for(recorder, thread, launch);
    } else if (recorder.session->options().guard_host) {
      if (from == MemoryKind::pinned) guard_copy(recorder, launch.stream, source, Mode::read);
      if (to == MemoryKind::pinned) guard_copy(recorder, launch.stream, destination, Mode::write);
    }
  });
}

void filled(StreamHandle stream, const Footprint& destination) noexcept {
  if (destination.range().empty()) return;
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    add_transfer(thread, Mode::write, destination);
    emit_launch(recorder, thread, launch, "memset");
  });
}

void mapped(const Mapping& mapping) noexcept {
  if (mapping.range.empty()) return;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.session->note_cuda_use();
    recorder.add_mapping(mapping);
  });
}

void unmapped(Address address, std::uint64_t bytes) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    if (bytes > 0) {
      release(recorder, {address, address + bytes});
    } else if (recorder.memory_kind(address) != MemoryKind::pageable) {
      if (const Mapping* mapping = recorder.memory.find(address)) release(recorder, mapping->range);
    }
  });
}

// Stream-ordered memory exists only between these two points of their streams, which is just how
// two writes of all of it behave.
void allocated_on_stream(Range range, StreamHandle stream) noexcept {
  if (range.empty()) return;
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    recorder.memory.add({range, MemoryKind::device});
    recorder.emit(Allocated{range, Pool::stream_ordered, launch.stream, launch.source.stack});
    if (!thread.ops.empty())
      thread.blocks.push_back({range, ++thread.allocations, launch.source.stack});
    thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(range)});
    launch.source.op = {};
    emit_launch(recorder, thread, launch, "cuMemAllocAsync");
  });
}

void freed_on_stream(Address address, StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    const Mapping* mapping = recorder.memory.find(address);
    if (mapping == nullptr) return;
    thread.forget_block(address);
    thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(mapping->range)});
    launch.source.op = {};
    emit_launch(recorder, thread, launch, "cuMemFreeAsync");
    release(recorder, mapping->range);
  });
}

void capture_began(StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const StreamId id = recorder.stream(stream, thread);
    ++recorder.order_version;
    recorder.emit(CaptureBegan{recorder.handles.begin_capture(id), id});
  });
}

void capture_ended(StreamHandle stream, Handle graph) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const GraphId id = recorder.handles.end_capture(recorder.stream(stream, thread));
    if (!is_set(id)) return;
    ++recorder.order_version;
    recorder.emit(CaptureEnded{id});
    if (graph != 0) {
      recorder.handles.add_graph(graph, id);
    } else {
      recorder.emit(GraphDestroyed{id});
    }
  });
}

void graph_derived(Handle derived, Handle graph) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    forget_graph(recorder, derived);
    const GraphId id = recorder.handles.find_graph(graph);
    if (is_set(id)) recorder.handles.add_graph(derived, id);
  });
}

void graph_destroyed(Handle graph) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) { forget_graph(recorder, graph); });
}

void graph_launched(Handle executable, StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState&, Launched& launch) {
    recorder.emit(
        GraphLaunched{recorder.handles.find_graph(executable), launch.stream, launch.source});
  });
}

}  // namespace streamsan::driver
