#include "capture/inputs/driver_work.h"
#include "capture/inputs/launches.h"

namespace streamsan::driver {
namespace {

void note_ignored_stream(Recorder& recorder, const ThreadState& thread, DeviceIndex device,
                         Launched& launch) {
  const auto read = recorder.current_stream.load();
  if (read == nullptr) return;
  const StreamId current = recorder.stream({read(device), device}, thread);
  if (current != launch.stream) launch.source.ignored_stream = current;
}

// Memory that the driver never announced, such as a module's global or another process's, is
// asked about. Most such words are plain numbers, so each is asked about once.
const Mapping* mapping_of(Recorder& recorder, const Pointer& pointer, const Source& source) {
  constexpr Range kLikelyAddresses{Address{1} << 32, Address{1} << 48};
  constexpr std::size_t kWordsKept = 1 << 12;
  if (const Mapping* known = recorder.memory.find(pointer.address)) return known;
  if (pointer.inside_struct || !kLikelyAddresses.contains(pointer.address)) return nullptr;
  if (!recorder.unmapped_words.contains(pointer.address)) {
    if (recorder.memory_kind(pointer.address) != MemoryKind::pageable)
      return recorder.memory.find(pointer.address);
    if (recorder.unmapped_words.size() >= kWordsKept) recorder.unmapped_words.clear();
    recorder.unmapped_words[pointer.address] = true;
  }
  if (pointer.mode != Mode::unknown) recorder.emit(GapNoted{Gap::unknown_memory, source});
  return nullptr;
}

// A kernel may touch anything from its pointer to the end of the allocation.
void add_pointee(Recorder& recorder, ThreadState& thread, const Pointer& pointer,
                 const Source& source) {
  const Mapping* mapping = mapping_of(recorder, pointer, source);
  if (mapping == nullptr) return;
  thread.scratch.push_back({.mode = pointer.mode,
                            .extent = pointer.inside_struct ? Extent::uncertain : Extent::guessed,
                            .footprint = Footprint({pointer.address, mapping->range.end})});
}

void note_gaps_of(Recorder& recorder, const Kernel& kernel, Source source) {
  source.op = kernel.name;
  if (kernel.reaches_other_memory) recorder.emit(GapNoted{Gap::indirect_access, source});
  if (kernel.starts_early) recorder.emit(GapNoted{Gap::early_start, source});
}

// Gives whether the launch belongs to the group's end. Once that is over, so is the group.
bool is_in_group(Recorder& recorder, CollectiveGroup& group, const Launched& launch) {
  if (group.accesses.empty()) return false;
  const auto is_open = recorder.is_inside_nccl_group.load();
  if (is_open == nullptr || is_open()) return true;
  if (!group.launched)
    recorder.emit(GapNoted{Gap::unlaunched_collective, {group.op, launch.source.stack}});
  group = {};
  return false;
}

// Those that the op has allocated since its last launch, or all if that can be told from this one.
void add_outputs(const Recorder& recorder, ThreadState& thread, const Launched& launch,
                 bool is_like_last_launch) {
  OpScope& op = thread.ops.back();
  for (const auto& block : std::span(thread.blocks).subspan(op.first_block)) {
    if (block.range.empty() || (is_like_last_launch && block.ordinal <= op.launch_allocations))
      continue;
    if (op.is_builtin && block.stack != launch.source.stack) continue;  // a hook's own tensor
    thread.scratch.push_back({.mode = Mode::write, .footprint = Footprint(block.range)});
  }
  op.launch_stream = launch.stream;
  op.launch_order_version = recorder.order_version;
  op.launch_allocations = thread.allocations;
}

bool starts_an_operand(std::span<const Access> operands, Address address) {
  return std::ranges::any_of(
      operands, [&](const Access& operand) { return operand.footprint.range().begin == address; });
}

// Gives false if the kernel does not touch the operand. Views of one buffer can interleave, so a
// pointer to the start of one is no pointer into the others.
bool fit_to_kernel(Access& operand, std::span<const Access> operands, const Kernel& kernel) {
  const Range range = operand.footprint.range();
  std::array<bool, 3> is_used_as{};
  for (const Pointer& pointer : kernel.pointers) {
    if (pointer.address == range.begin ||
        (range.contains(pointer.address) && !starts_an_operand(operands, pointer.address))) {
      is_used_as.at(number(pointer.mode)) = true;
    }
  }
  const bool shows_all = kernel.code_is_known && !kernel.reaches_other_memory;
  if (is_used_as[number(Mode::write)]) {
    operand.mode = Mode::write;
  } else if (is_used_as[number(Mode::unknown)]) {
    return true;
  } else if (is_used_as[number(Mode::read)]) {
    if (shows_all) operand.mode = Mode::read;
  } else {
    operand.extent = Extent::uncertain;
    return !shows_all;
  }
  return true;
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

bool needs_kernel_arguments() noexcept {
  bool needs = false;
  when_active([&](ThreadState& thread) {
    const OpScope* op = thread.ops.empty() ? nullptr : &thread.ops.back();
    needs = op == nullptr || op->described == Described::by_kernel_arguments ||
            (op->described == Described::by_operands && !op->is_builtin);
  });
  return needs;
}

void op_kernel_launched(StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    if (thread.ops.empty()) return;
    is_in_group(recorder, thread.group, launch);
    const OpScope& op = thread.ops.back();
    if (!op.is_builtin) note_ignored_stream(recorder, thread, stream.device, launch);
    if (op.described == Described::by_declaration) {
      thread.scratch = thread.declarations.back();
    } else {
      const bool is_like_last_launch =
          op.launch_stream == launch.stream && op.launch_order_version == recorder.order_version;
      if (!is_like_last_launch && thread.operands)
        thread.operands->append_device_accesses(thread.scratch);
      add_outputs(recorder, thread, launch, is_like_last_launch);
    }
    emit_launch(recorder, thread, launch, "kernel");
  });
}

void bare_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    launch.source.op = kernel.name;
    launch.call = {};
    if (is_in_group(recorder, thread.group, launch) && kernel.is_collective) {
      launch.source.op = thread.group.op;
      thread.scratch = thread.group.accesses;
      thread.group.launched = true;
    } else {
      launch.accesses_known = kernel.arguments_known;
      launch.reaches_block_ends = true;
      note_ignored_stream(recorder, thread, stream.device, launch);
      for (const Pointer& pointer : kernel.pointers)
        add_pointee(recorder, thread, pointer, launch.source);
      note_gaps_of(recorder, kernel, launch.source);
    }
    emit_launch(recorder, thread, launch, "kernel");
  });
}

void custom_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept {
  if (!kernel.arguments_known) return op_kernel_launched(stream);
  // NCCL keeps its buffers' addresses in memory of its own, and a group's are not this op's.
  if (kernel.is_collective) {
    return this_thread().group.accesses.empty() ? op_kernel_launched(stream)
                                                : bare_kernel_launched(stream, kernel);
  }
  with_launch(stream, [&](Recorder& recorder, ThreadState& thread, Launched& launch) {
    if (thread.ops.empty()) return;
    note_ignored_stream(recorder, thread, stream.device, launch);
    const StreamId last_stream = thread.ops.back().launch_stream;
    if (!kernel.code_is_known && is_set(last_stream) && last_stream != launch.stream)
      recorder.emit(GapNoted{Gap::streams_within_op, launch.source});
    if (thread.operands) thread.operands->append_device_accesses(thread.scratch);
    const std::size_t operands = thread.scratch.size();
    add_outputs(recorder, thread, launch, false);
    const std::vector<Access> described = std::exchange(thread.scratch, {});
    for (std::size_t i = 0; i < described.size(); ++i) {
      Access access = described[i];
      // Without the code, an output that no pointer names may still be written through a table.
      const bool stays_as_it_is = i >= operands && !kernel.code_is_known;
      if (stays_as_it_is || fit_to_kernel(access, described, kernel))
        thread.scratch.push_back(access);
    }
    launch.is_told_apart = kernel.code_is_known;
    launch.reaches_block_ends = true;
    launch.first_pointer = thread.scratch.size();
    for (const Pointer& pointer : kernel.pointers) {
      const bool is_described = std::ranges::any_of(
          std::span(thread.scratch).first(launch.first_pointer),
          [&](const Access& access) { return access.footprint.range().contains(pointer.address); });
      if (!is_described) add_pointee(recorder, thread, pointer, launch.source);
    }
    note_gaps_of(recorder, kernel, launch.source);
    emit_launch(recorder, thread, launch, "kernel");
  });
}

}  // namespace streamsan::driver
