#include "capture/inputs/measurements.h"

#include "capture/emit.h"

namespace streamsan::driver {

bool op_has_guesses() noexcept {
  bool has_guesses = false;
  when_active([&](ThreadState& thread) {
    const RunningOp* op = thread.ops.innermost();
    if (op == nullptr || !op->is_builtin || op->described != Described::by_operands ||
        thread.ops.operands() == nullptr) {
      return;
    }
    std::vector<Access>& operands = thread.new_access_list();
    thread.ops.operands()->append_device_accesses(operands);
    has_guesses =
        std::ranges::count(operands, Extent::exact, &Access::extent) < std::ssize(operands);
  });
  return has_guesses;
}

void measure_next_launch(Measuring how, MeasurementId id) noexcept {
  when_active([&](ThreadState& thread) { thread.measurement = {how, id}; });
}

void kernel_measured(MeasurementId id, NodeId node, std::span<const Access> accesses) noexcept {
  when_active([&](ThreadState& thread) { emit(thread, KernelMeasured{id, node, accesses}); });
}

void measurement_ended(MeasurementId id) noexcept {
  when_active([&](ThreadState& thread) { emit(thread, MeasurementEnded{id}); });
}

}  // namespace streamsan::driver
