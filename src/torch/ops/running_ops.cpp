#include "torch/ops/running_ops.h"

#include <ATen/core/Tensor.h>

#include "capture/emit.h"
#include "capture/inputs/collectives.h"
#include "capture/inputs/framework.h"
#include "torch/internals/hidden_ops.h"
#include "torch/ops/process_groups.h"
#include "torch/ops/tensor_access.h"

namespace streamsan::pytorch {
namespace {

using Family = OpDigest::Family;

constexpr std::uint64_t kCallsPerLookAround = 64;

}  // namespace

const OpDigest* RunningOps::recognise(const ThreadState& thread, const at::RecordFunction& call) {
  if (thread.ops.calls() % kCallsPerLookAround == 0) show_ops_if_others_observe();
  const OpDigest* digest = digests.digest_of(call);
  if (digest != nullptr && digest->is_needless) hide(*digest->op);
  return digest;
}

void RunningOps::enter(ThreadState& thread, const void* call, const OpDigest& digest,
                       Arguments arguments) {
  Op op{call, &digest, operands_.size(), parts_.size(), thread.counts.host_copies()};
  try {
    for (const ArgumentRule& rule : digest.rules) {
      if (rule.argument >= arguments.size()) break;
      const Use use = rule.use_in(arguments);
      if (!use.is_touched) continue;
      const std::size_t before = operands_.size();
      add(op, arguments[rule.argument], use);
      if (rule.selector != nullptr && operands_.size() > before) select_parts(rule, arguments);
    }
  } catch (const std::exception&) {
    op.has_hidden_memory = true;
  }
  ops_.push_back(op);
  thread.enter_op({digest.name,
                   op.has_hidden_memory ? Described::by_kernel_arguments : Described::by_operands,
                   digest.family != Family::custom, digest.is_needless});
  if (digest.family == Family::collective)
    ops_.back().is_first_of_group = note_group_use(digest, arguments);
}

void RunningOps::leave(ThreadState& thread, const void* call) {
  if (ops_.empty() || ops_.back().call != call) return;
  const Op& op = ops_.back();
  STREAMSAN_ASSERT(!thread.ops.empty());
  const bool launched = is_set(thread.ops.last_launch_stream());
  if (op.is_first_of_group) collectives::wait_ended(std::uncaught_exceptions() == 0);
  // A custom kernel reads pinned memory from the device, and enqueuing a copy touches nothing.
  if (op.has_pinned && op.digest->touches_host_data &&
      thread.counts.host_copies() == op.copies_before &&
      (op.digest->family == Family::aten || !launched)) {
    report_host_accesses(op);
  }
  while (operands_.size() > op.first_operand) operands_.pop_back();
  while (parts_.size() > op.first_part) parts_.pop_back();
  ops_.pop_back();
  thread.ops.leave();
  release_held_event(thread);
}

void RunningOps::add(Op& op, const c10::IValue& value, Use use) {
  if (value.isTensor()) {
    add(op, value.toTensor(), use);
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) add(op, item, use);
  }
}

void RunningOps::add(Op& op, const at::Tensor& tensor, Use use) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const c10::DispatchKeySet keys = impl.key_set();
  bool pinned = false;
  if (keys.has_backend(c10::BackendComponent::CUDABit)) {
    // A wrapper subclass keeps its memory where we cannot see it.
    op.has_hidden_memory |=
        keys.has(c10::DispatchKey::Python) && storage_address(impl, c10::kCUDA) == 0;
  } else {
    const Address address = storage_address(impl, c10::kCPU);
    if (address == 0 || !framework::is_pinned(address)) return;
    pinned = op.has_pinned = true;
  }
  operands_.push_back({decltype(Operand::tensor)(tensor.getIntrusivePtr()), use, pinned});
}

// Of the latest operand. This cannot wait for a launch, because the arguments are gone by then.
void RunningOps::select_parts(const ArgumentRule& rule, Arguments arguments) {
  Operand& operand = operands_.back();
  const c10::TensorImpl& tensor = *operand.tensor._unsafe_get_target();
  if (!has_plain_shape(tensor) || !tensor.unsafe_storage()) return;
  operand.first_part = static_cast<std::uint32_t>(parts_.size());
  rule.selector({arguments, rule.selector_parameters},
                {operand.use.extent, 0, c10::DimVector(tensor.sizes_default()),
                 c10::DimVector(tensor.strides_default())},
                parts_);
  operand.part_count = static_cast<std::uint8_t>(parts_.size() - operand.first_part);
}

std::span<RunningOps::Operand> RunningOps::innermost_operands() {
  return std::span(operands_).subspan(ops_.empty() ? 0 : ops_.back().first_operand);
}

void RunningOps::append_accesses(const Operand& operand, std::vector<Access>& accesses) const {
  const c10::TensorImpl& tensor = *operand.tensor._unsafe_get_target();
  const c10::DeviceType device = operand.pinned ? c10::kCPU : c10::kCUDA;
  if (operand.part_count == 0) {
    return append_access(tensor, device, operand.use.mode, operand.use.extent, accesses);
  }
  for (const TensorPart& part : std::span(parts_).subspan(operand.first_part, operand.part_count)) {
    append_access(tensor, part, device, operand.use.mode, accesses);
  }
}

// Most of ATen refuses CPU tensors. The rest uploads them, reads them on the host, or checks
// nothing and hands the kernel their address.
bool RunningOps::is_used_in_place(const Operand& pinned) const {
  const Op& op = ops_.back();
  if (op.digest->family != Family::aten) return true;
  return !pinned.use.is_read_by_host && !pinned.reported &&
         this_thread().counts.host_copies() == op.copies_before &&
         !pinned.tensor._unsafe_get_target()->sizes_default().empty();
}

// So that the ops around the innermost do not take it for their own access on the host.
void RunningOps::mark_reported(const Operand& pinned) {
  const Address storage = storage_address(*pinned.tensor._unsafe_get_target(), c10::kCPU);
  for (Operand& outer : std::span(operands_).first(ops_.back().first_operand)) {
    outer.reported |= outer.pinned && !outer.tensor.expired() &&
                      storage_address(*outer.tensor._unsafe_get_target(), c10::kCPU) == storage;
  }
}

void RunningOps::append_device_accesses(std::vector<Access>& accesses) {
  for (Operand& operand : innermost_operands()) {
    if (operand.tensor.expired()) continue;
    if (operand.pinned) {
      if (!is_used_in_place(operand)) continue;
      operand.is_given_to_kernel = true;
      mark_reported(operand);
    }
    append_accesses(operand, accesses);
  }
}

TensorLabel RunningOps::label_at(Address address) {
  scratch_.clear();
  for (const Operand& operand : innermost_operands()) {
    if (operand.tensor.expired()) continue;
    append_access(*operand.tensor._unsafe_get_target(), operand.pinned ? c10::kCPU : c10::kCUDA,
                  operand.use.mode, operand.use.extent, scratch_);
    if (!scratch_.empty() && scratch_.back().footprint.range().begin == address) {
      return scratch_.back().tensor;
    }
  }
  return {};
}

void RunningOps::report_host_accesses(const Op& op) {
  scratch_.clear();
  for (const Operand& operand : innermost_operands()) {
    if (!operand.pinned || operand.reported || operand.is_given_to_kernel) continue;
    if (operand.tensor.expired()) continue;
    append_accesses(operand, scratch_);
    mark_reported(operand);
  }
  if (!scratch_.empty()) framework::host_accessed(op.digest->name, scratch_);
}

}  // namespace streamsan::pytorch
