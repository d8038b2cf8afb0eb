// Launches whose accesses were measured, so that no schema or argument needs to be believed.

#include "base/hash_map.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/launch_report.h"
#include "capture/stacks/interner.h"

namespace streamsan::driver {
namespace {

// A report names memory by the op's tensor, where there is one.
void copy_labels(std::span<const Access> described, std::span<Access> measured) {
  for (Access& access : measured) {
    const auto tensor = std::ranges::find_if(described, [&](const Access& operand) {
      return operand.footprint.range().contains(access.footprint.range());
    });
    if (tensor != described.end()) access.tensor = tensor->tensor;
  }
}

}  // namespace

Source measured_kernel_launched(StreamHandle stream, NameId kernel,
                                std::span<const Access> accesses) noexcept {
  Source source;
  report_launch(stream, [&](LaunchReport& launch) {
    OpStack& ops = launch.thread.ops;
    const RunningOp* op = ops.innermost();
    launch.accesses.assign(accesses.begin(), accesses.end());
    std::vector<Access> described;
    if (op == nullptr || op->described == Described::by_kernel_arguments) {
      launch.event.source.op = kernel;
    } else if (op->described == Described::by_declaration) {
      ops.append_accesses(launch.event, order_version(), described);
    } else {
      ops.append_all_accesses(launch.event, order_version(), described);
    }
    copy_labels(described, launch.accesses);
    launch.note_ignored_stream(stream.device);
    launch.event.is_told_apart = true;
    launch.send(kernel);
    source = launch.event.source;
  });
  return source;
}

void bad_access_made(StreamHandle stream, NameId kernel, const Frame& line,
                     BadAccessMade event) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    event.stream = launch.event.stream;
    event.source.op = kernel;
    event.source.stack = launch.event.source.stack;
    if (!is_set(event.source.origin_stack))
      event.source.origin_stack = launch.event.source.origin_stack;
    if (!line.file.empty()) {
      const std::uint64_t fingerprint =
          mix(mix(std::hash<std::string>()(line.file), line.line), number(event.source.stack));
      event.source.stack = interner().stack(fingerprint, {line}, event.source.stack, launch.thread);
    }
    emit(launch.thread, event);
  });
}

void refined_op_launched(StreamHandle stream, const Refinement& refine) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    if (launch.thread.ops.empty()) return;
    launch.thread.ops.append_accesses(launch.event, order_version(), launch.accesses);
    refine(launch.accesses);
    launch.send({});
  });
}

}  // namespace streamsan::driver
