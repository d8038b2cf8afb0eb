#include "capture/inputs/driver_work.h"
#include "capture/inputs/launch_report.h"
#include "capture/stacks/names.h"
#include "capture/tables/memory_table.h"

namespace streamsan::driver {
namespace {

// A kernel may touch anything from its pointer to the end of the allocation.
void add_pointee(LaunchReport& launch, const Pointer& pointer) {
  constexpr Range kLikelyAddresses{Address{1} << 32, Address{1} << 48};
  // The driver never announces some memory, such as a module's global or another process's.
  const bool is_likely = !pointer.inside_struct && kLikelyAddresses.contains(pointer.address);
  const Mapping mapping = is_likely
                              ? memory_table().resolve_argument(pointer.address, launch.thread)
                              : memory_table().find(pointer.address);
  if (mapping.range.contains(pointer.address)) {
    launch.accesses.push_back({pointer.mode,
                               pointer.inside_struct ? Extent::uncertain : Extent::guessed,
                               Footprint({pointer.address, mapping.range.end})});
  } else if (is_likely && pointer.mode != Mode::unknown) {
    emit(launch.thread, GapNoted{Gap::unknown_memory, launch.event.source});
  }
}

void note_gaps_of(const LaunchReport& launch, const Kernel& kernel) {
  Source source = launch.event.source;
  source.op = kernel.name;
  if (kernel.reaches_other_memory && !launch.thread.measurement.is_asked())
    emit(launch.thread, GapNoted{Gap::indirect_access, source});
  // Its call was not seen, unless NCCL launches it from a thread of its own.
  if (kernel.is_collective && is_set(source.stack))
    emit(launch.thread, GapNoted{Gap::uncompared_collective, source});
  if (kernel.starts_early) emit(launch.thread, GapNoted{Gap::early_start, source});
}

void send_kernel(LaunchReport& launch) {
  static const NameId kName = intern_name("kernel");
  launch.send(kName);
}

bool starts_an_operand(std::span<const Access> operands, Address address) {
  return std::ranges::any_of(
      operands, [&](const Access& operand) { return operand.footprint.range().begin == address; });
}

// Returns false if the kernel does not touch the operand. Views of one buffer can interleave, so a
// pointer to the start of one is no pointer into the others.
bool fit_to_kernel(Access& operand, std::span<const Access> operands, const Kernel& kernel) {
  const Range range = operand.footprint.range();
  std::array<bool, number(Mode::atomic) + 1> is_used_as{};
  for (const Pointer& pointer : kernel.pointers) {
    if (pointer.address == range.begin ||
        (range.contains(pointer.address) && !starts_an_operand(operands, pointer.address))) {
      is_used_as.at(number(pointer.mode)) = true;
    }
  }
  const bool shows_all = kernel.code_is_known && !kernel.reaches_other_memory;
  if (is_used_as[number(Mode::write)] || is_used_as[number(Mode::atomic)]) {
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
    const RunningOp* op = thread.ops.innermost();
    describes = op != nullptr && op->described != Described::by_kernel_arguments;
  });
  return describes;
}

bool needs_kernel_arguments() noexcept {
  bool needs = false;
  when_active([&](ThreadState& thread) {
    const RunningOp* op = thread.ops.innermost();
    needs = op == nullptr || op->described == Described::by_kernel_arguments ||
            (op->described == Described::by_operands && !op->is_builtin);
  });
  return needs;
}

void op_kernel_launched(StreamHandle stream) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    OpStack& ops = launch.thread.ops;
    if (ops.empty()) return;
    if (!ops.innermost()->is_builtin) launch.note_ignored_stream(stream.device);
    // Each kernel's measurement corrects the operands anew.
    if (launch.thread.measurement.is_asked()) {
      ops.append_all_accesses(launch.event, order_version(), launch.accesses);
    } else {
      ops.append_accesses(launch.event, order_version(), launch.accesses);
    }
    send_kernel(launch);
  });
}

void bare_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    launch.event.source.op = kernel.name;
    launch.event.call = {};
    launch.event.accesses_known = kernel.arguments_known;
    launch.event.reaches_block_ends = true;
    launch.note_ignored_stream(stream.device);
    for (const Pointer& pointer : kernel.pointers) add_pointee(launch, pointer);
    note_gaps_of(launch, kernel);
    send_kernel(launch);
  });
}

void custom_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept {
  // NCCL keeps its buffers' addresses in memory of its own.
  if (!kernel.arguments_known || kernel.is_collective) return op_kernel_launched(stream);
  report_launch(stream, [&](LaunchReport& launch) {
    OpStack& ops = launch.thread.ops;
    Launched& event = launch.event;
    if (ops.empty()) return;
    launch.note_ignored_stream(stream.device);
    const StreamId last_stream = ops.last_launch_stream();
    if (!kernel.code_is_known && is_set(last_stream) && last_stream != event.stream)
      emit(launch.thread, GapNoted{Gap::streams_within_op, event.source});
    std::vector<Access> described;
    const std::size_t first_output = ops.append_all_accesses(event, order_version(), described);
    for (std::size_t i = 0; i < described.size(); ++i) {
      Access access = described[i];
      // Without the code, an output that no pointer names may still be written through a table.
      const bool stays_as_it_is = i >= first_output && !kernel.code_is_known;
      if (stays_as_it_is || fit_to_kernel(access, described, kernel))
        launch.accesses.push_back(access);
    }
    event.is_told_apart = kernel.code_is_known;
    event.reaches_block_ends = true;
    event.first_pointer = launch.accesses.size();
    for (const Pointer& pointer : kernel.pointers) {
      const bool is_described = std::ranges::any_of(
          std::span(launch.accesses).first(event.first_pointer),
          [&](const Access& access) { return access.footprint.range().contains(pointer.address); });
      if (!is_described) add_pointee(launch, pointer);
    }
    note_gaps_of(launch, kernel);
    send_kernel(launch);
  });
}

}  // namespace streamsan::driver
