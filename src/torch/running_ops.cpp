#include "torch/running_ops.h"

#include <ATen/core/Tensor.h>

#include "recorder/framework.h"
#include "torch/collectives.h"
#include "torch/hidden_ops.h"
#include "torch/tensor_access.h"

namespace streamsan::pytorch {
namespace {

using Family = OpDigest::Family;

constexpr std::uint64_t kCallsPerLookAround = 64;

bool is_truthy(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().defined();
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt() != 0;
  if (value.isDouble()) return value.toDouble() != 0;
  return !value.isNone();
}

std::optional<Mode> mode_in_call(const ArgumentRule& rule, RunningOps::Arguments arguments) {
  if (rule.condition == Condition::always) return rule.mode;
  const c10::IValue& deciding = arguments.at(rule.deciding_argument);
  if (rule.condition == Condition::touched_if_set) {
    return is_truthy(deciding) ? std::optional(rule.mode) : std::nullopt;
  }
  if (rule.condition == Condition::written_if_set) {
    return is_truthy(deciding) ? Mode::write : Mode::read;
  }
  const bool is_root = membership_in(arguments).rank == deciding.toInt();
  return is_root == (rule.condition == Condition::written_on_root) ? Mode::write : Mode::read;
}

}  // namespace

const OpDigest* RunningOps::recognise(const ThreadState& thread, const at::RecordFunction& call) {
  if (thread.calls % kCallsPerLookAround == 0) show_ops_if_others_observe();
  const OpDigest* digest = digests.digest_of(call);
  if (digest != nullptr && digest->is_needless) hide(*digest->op);
  return digest;
}

void RunningOps::enter(ThreadState& thread, const void* call, const OpDigest& digest,
                       Arguments arguments) {
  Op op{call, &digest, operands_.size(), thread.copies};
  try {
    for (const ArgumentRule& rule : digest.rules) {
      if (rule.argument >= arguments.size()) break;
      if (const std::optional<Mode> mode = mode_in_call(rule, arguments)) {
        add(op, arguments[rule.argument], *mode, rule.extent);
      }
    }
    op.is_deferred = digest.family == Family::collective && !arguments.empty() &&
                     is_inside_nccl_group() && membership_in(arguments).size > 1;
  } catch (const std::exception&) {
    op.has_hidden_memory = true;
  }
  ops_.push_back(op);
  thread.enter_op(digest.name,
                  op.has_hidden_memory ? Described::by_kernel_arguments : Described::by_operands,
                  digest.family != Family::custom, digest.is_needless);
}

void RunningOps::leave(ThreadState& thread, const void* call) {
  if (ops_.empty() || ops_.back().call != call) return;
  const Op& op = ops_.back();
  const bool launched = is_set(thread.ops.back().launch_stream);
  if (op.is_deferred && !launched) framework::collective_deferred();
  // A custom kernel reads pinned memory from the device, and enqueuing a copy touches nothing.
  if (op.has_pinned && op.digest->touches_host_data && thread.copies == op.copies_before &&
      (op.digest->family == Family::aten || !launched)) {
    report_host_accesses(op);
  }
  while (operands_.size() > op.first_operand) operands_.pop_back();
  ops_.pop_back();
  thread.leave_op();
}

void RunningOps::add(Op& op, const c10::IValue& value, Mode mode, Extent extent) {
  if (value.isTensor()) {
    add(op, value.toTensor(), mode, extent);
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) add(op, item, mode, extent);
  }
}

void RunningOps::add(Op& op, const at::Tensor& tensor, Mode mode, Extent extent) {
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
  operands_.push_back({decltype(Operand::tensor)(tensor.getIntrusivePtr()), mode, extent, pinned});
}

std::span<RunningOps::Operand> RunningOps::innermost_operands() {
  return std::span(operands_).subspan(ops_.empty() ? 0 : ops_.back().first_operand);
}

void RunningOps::append_device_accesses(std::vector<Access>& accesses) {
  for (const Operand& operand : innermost_operands()) {
    if (operand.tensor.expired()) continue;
    if (operand.pinned && ops_.back().digest->family == Family::aten) continue;
    append_access(*operand.tensor._unsafe_get_target(), operand.pinned ? c10::kCPU : c10::kCUDA,
                  operand.mode, operand.extent, accesses);
  }
}

TensorLabel RunningOps::label_at(Address address) {
  scratch_.clear();
  for (const Operand& operand : innermost_operands()) {
    if (operand.tensor.expired()) continue;
    append_access(*operand.tensor._unsafe_get_target(), operand.pinned ? c10::kCPU : c10::kCUDA,
                  operand.mode, operand.extent, scratch_);
    if (!scratch_.empty() && scratch_.back().footprint.range().begin == address) {
      return scratch_.back().tensor;
    }
  }
  return {};
}

void RunningOps::report_host_accesses(const Op& op) {
  scratch_.clear();
  for (const Operand& operand : innermost_operands()) {
    if (!operand.pinned || operand.reported || operand.tensor.expired()) continue;
    const c10::TensorImpl& tensor = *operand.tensor._unsafe_get_target();
    append_access(tensor, c10::kCPU, operand.mode, operand.extent, scratch_);
    for (Operand& outer : std::span(operands_).first(op.first_operand)) {
      outer.reported |= outer.pinned && !outer.tensor.expired() &&
                        storage_address(*outer.tensor._unsafe_get_target(), c10::kCPU) ==
                            storage_address(tensor, c10::kCPU);
    }
  }
  if (!scratch_.empty()) framework::host_accessed(op.digest->name, scratch_);
}

}  // namespace streamsan::pytorch
