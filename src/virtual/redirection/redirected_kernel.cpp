#include "virtual/redirection/redirected_kernel.h"

#include <ATen/Context.h>
#include <c10/core/Event.h>
#include <c10/cuda/CUDAGuard.h>

#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
#include "capture/stacks/names.h"
#include "virtual/device/pending_work.h"
#include "virtual/redirection/cpu_aliases.h"
#include "virtual/redirection/placement.h"
#include "virtual/redirection/thread_pools.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {
namespace {

using Stack = torch::jit::Stack;

// As in PyTorch, which then needs no kernel.
bool becomes_memcpy(const at::Tensor& to, const at::Tensor& from) {
  if (!to.is_cuda() || !from.is_cuda()) return true;
  return to.dtype() == from.dtype() && to.is_conj() == from.is_conj() &&
         to.is_neg() == from.is_neg() && to.sizes() == from.sizes() && to.is_contiguous() &&
         from.is_contiguous();
}

// Autograd's gradient of zero, which has no memory. Only ops that test for it are given one.
bool is_zero_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor()._is_zerotensor();
}

void report_launch(const c10::FunctionSchema& schema, StreamHandle stream,
                   const driver::Refinement& refine) {
  if (!driver::op_describes_launch()) {
    driver::bare_kernel_launched(stream, {.name = intern_name(schema.name())});
  } else if (refine) {
    driver::refined_op_launched(stream, refine);
  } else {
    driver::op_kernel_launched(stream);
  }
}

void make_wait(const c10::cuda::CUDAStream& waiter, const c10::cuda::CUDAStream& target) {
  c10::Event event(c10::kCUDA);
  event.record(target);
  event.block(waiter);
}

}  // namespace

RedirectedKernel::RedirectedKernel(const c10::OperatorHandle& op, const c10::OperatorHandle& target)
    : call_(target, op.hasTag(at::Tag::nondeterministic_seeded) ||
                        op.schema().argumentIndexWithName("generator").has_value()),
      late_call_(call_, op, target),
      indexed_bytes_(op.schema()),
      blocking_rules_(blocking_rules_of(op.schema())),
      is_copy_(op.schema().name() == "aten::copy_"),
      is_foreach_(op.schema().name().starts_with("aten::_foreach_")) {}

// PyTorch's generic kernel then makes copies, fills with zeros, or calls one op per tensor.
bool RedirectedKernel::is_left_to_pytorch(c10::ArrayRef<c10::IValue> arguments) const {
  if (std::ranges::any_of(arguments, is_zero_tensor)) return true;
  if (is_copy_) return becomes_memcpy(arguments[0].toTensor(), arguments[1].toTensor());
  return is_foreach_ && !is_on_one_device(arguments);
}

void RedirectedKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                                  Stack* stack) {
  const std::size_t count = op.schema().arguments().size();
  if (is_left_to_pytorch(torch::jit::last(*stack, count))) {
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
    return;
  }
  Stack own(std::make_move_iterator(stack->end() - static_cast<std::ptrdiff_t>(count)),
            std::make_move_iterator(stack->end()));
  torch::jit::drop(*stack, count);
  if (is_copy_ && own[0].toTensor().device() != own[1].toTensor().device()) {
    copy_between_devices(op.schema(), own);
  } else {
    compute(op.schema(), own, place_call(op.schema(), own));
  }
  stack->insert(stack->end(), std::make_move_iterator(own.begin()),
                std::make_move_iterator(own.end()));
}

// With peer access the source's device runs the kernel, and PyTorch orders both streams around it.
void RedirectedKernel::copy_between_devices(const c10::FunctionSchema& schema, Stack& stack) {
  const auto target = c10::cuda::getCurrentCUDAStream(stack[0].toTensor().device().index());
  const auto source = c10::cuda::getCurrentCUDAStream(stack[1].toTensor().device().index());
  make_wait(source, target);
  compute(schema, stack, source.device());
  make_wait(target, source);
}

void RedirectedKernel::compute(const c10::FunctionSchema& schema, Stack& stack,
                               c10::Device device) {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::cuda::CUDAGuard on_device(device);
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
  const StreamHandle handle{reinterpret_cast<Handle>(stream.stream()),
                            static_cast<DeviceIndex>(device.index())};
  const bool capturing = is_capturing(handle.handle);
  const Blocking blocking = blocking_of(
      blocking_rules_, schema, c10::ArrayRef<const c10::IValue>(stack.data(), stack.size()));
  const auto for_each_written = [&](const Stack& arguments, auto&& visit) {
    for (const std::size_t i : late_call_.written_arguments()) for_each_tensor(arguments[i], visit);
  };

  const Stack arguments = std::move(stack);
  stack.clear();
  CpuAliases aliases(device, handle);
  for (const c10::IValue& argument : arguments) {
    stack.push_back(
        map_tensors(argument, [&](const at::Tensor& tensor) { return aliases.to_host(tensor); }));
    if (argument.isDevice()) stack.back() = c10::Device(c10::kCPU);
  }
  if (capturing) {
    for_each_written(arguments,
                     [&](const at::Tensor& t) { save_for_undo(handle.handle, bytes_of(t)); });
  }
  call_.seed(stack, device, capturing);
  const Stack on_host = indexed_bytes_ ? stack : Stack();
  const std::optional<Stack> deferred =
      late_call_.wait_or_rehearse(handle, arguments, stack, blocking == Blocking::never);
  raise_failure();
  if (!deferred) {
    const DriverAccess kernel_may_use_pinned_memory;
    call_.run(stack);
  }
  release_thread_pool_after_backward();

  bool wrote = false;
  for_each_written(arguments, [&](const at::Tensor& tensor) {
    aliases.carry_back(tensor);
    wrote |= tensor.numel() > 0;
  });
  for (c10::IValue& result : stack) {
    result =
        map_tensors(result, [&](const at::Tensor& tensor) { return aliases.to_device(tensor); });
  }
  if (deferred) late_call_.defer(handle, arguments, *deferred, stack);

  driver::Refinement refine;
  std::shared_ptr<std::vector<Access>> guesses;  // which each replay refines anew
  if (indexed_bytes_) {
    guesses = std::make_shared<std::vector<Access>>();
    refine = [&](std::vector<Access>& accesses) {
      *guesses = accesses;
      indexed_bytes_.refine(on_host, accesses);
    };
  }
  if (capturing && indexed_bytes_) {
    add_measured_node(handle.handle,
                      late_call_.measured_node(device, arguments, stack, indexed_bytes_, guesses));
  } else if (capturing) {
    add_graph_node(handle.handle, late_call_.graph_node(device, arguments, stack));
  }

  if (blocking != Blocking::never) {
    report_launch(schema, handle, refine);
    note_cause_of_sync(schema,
                       c10::ArrayRef<const c10::IValue>(arguments.data(), arguments.size()));
    stream.synchronize();
  }
  const bool only_checks = schema.returns().empty() && late_call_.written_arguments().empty();
  if (blocking != Blocking::at_end && (wrote || aliases.made_bytes() || only_checks)) {
    report_launch(schema, handle, refine);
  }
}

}  // namespace streamsan::virtual_gpu
