#include "virtual/redirection/redirected_kernel.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDAGuard.h>

#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
#include "capture/stacks/names.h"
#include "virtual/redirection/cpu_aliases.h"
#include "virtual/redirection/placement.h"
#include "virtual/redirection/thread_pools.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {
namespace {

using Stack = torch::jit::Stack;

// As in PyTorch, which then needs no kernel.
bool becomes_memcpy(const at::Tensor& to, const at::Tensor& from) {
  if (to.device() != from.device()) return true;
  return to.dtype() == from.dtype() && to.is_conj() == from.is_conj() &&
         to.is_neg() == from.is_neg() && to.sizes() == from.sizes() && to.is_contiguous() &&
         from.is_contiguous();
}

void report_launch(const c10::FunctionSchema& schema, StreamHandle stream) {
  if (driver::op_describes_launch()) {
    driver::op_kernel_launched(stream);
  } else {
    driver::bare_kernel_launched(stream, {.name = intern_name(schema.name())});
  }
}

// A replay knows only addresses, and the values that the host's scalars had at the capture.
Stack frozen(const Stack& values) {
  Stack result;
  for (const c10::IValue& value : values) {
    result.push_back(map_tensors(value, [](const at::Tensor& tensor) {
      return tensor.is_cuda() ? cpu_alias_of(tensor) : tensor.clone();
    }));
    if (value.isDevice()) result.back() = c10::Device(c10::kCPU);
  }
  return result;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

void replay(const CpuCall& call, c10::Device device, Stack stack, const Stack& captured_results) {
  call.run(stack, device, false);
  const at::DisableRecordFunctionGuard unobserved;
  const c10::InferenceMode any_tensor_is_writable;
  const std::vector<at::Tensor> results = tensors_in(stack);
  const std::vector<at::Tensor> targets = tensors_in(captured_results);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].const_data_ptr() != results.at(i).const_data_ptr()) targets[i].copy_(results[i]);
  }
}

}  // namespace

RedirectedKernel::RedirectedKernel(const c10::OperatorHandle& op, const c10::OperatorHandle& target)
    : call_(target, op.hasTag(at::Tag::nondeterministic_seeded) ||
                        op.schema().argumentIndexWithName("generator").has_value()),
      blocking_rules_(blocking_rules_of(op.schema())),
      is_copy_(op.schema().name() == "aten::copy_"),
      is_foreach_(op.schema().name().starts_with("aten::_foreach_")) {
  for (std::size_t i = 0; i < op.schema().arguments().size(); ++i) {
    const c10::AliasInfo* alias = op.schema().arguments()[i].alias_info();
    // Batch norm's statistics are written without a mark.
    if ((alias != nullptr && alias->isWrite()) ||
        op.schema().arguments()[i].name().starts_with("running_")) {
      written_arguments_.push_back(i);
    }
  }
}

// PyTorch's generic kernel then makes copies, or calls one op per tensor.
bool RedirectedKernel::is_left_to_pytorch(c10::ArrayRef<c10::IValue> arguments) const {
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
  compute(op.schema(), own);
  stack->insert(stack->end(), std::make_move_iterator(own.begin()),
                std::make_move_iterator(own.end()));
}

void RedirectedKernel::compute(const c10::FunctionSchema& schema, Stack& stack) {
  const c10::Device device = place_call(schema, stack);
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::cuda::CUDAGuard on_device(device);
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
  const StreamHandle handle{reinterpret_cast<Handle>(stream.stream()),
                            static_cast<DeviceIndex>(device.index())};
  const bool capturing = is_capturing(handle.handle);
  const Blocking blocking = blocking_of(
      blocking_rules_, schema, c10::ArrayRef<const c10::IValue>(stack.data(), stack.size()));
  const auto for_each_written = [&](const Stack& arguments, auto&& visit) {
    for (const std::size_t i : written_arguments_) for_each_tensor(arguments[i], visit);
  };

  const Stack arguments = std::move(stack);
  stack.clear();
  CpuAliases aliases(device);
  for (const c10::IValue& argument : arguments) {
    stack.push_back(
        map_tensors(argument, [&](const at::Tensor& tensor) { return aliases.to_host(tensor); }));
    if (argument.isDevice()) stack.back() = c10::Device(c10::kCPU);
  }
  if (capturing) {
    for_each_written(arguments,
                     [&](const at::Tensor& t) { save_for_undo(handle.handle, bytes_of(t)); });
  }
  {
    const DriverAccess kernel_may_use_pinned_memory;
    call_.run(stack, device, capturing);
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
  if (capturing) {
    add_graph_node(handle.handle,
                   [call = call_, device, given = frozen(arguments), results = frozen(stack)] {
                     replay(call, device, given, results);
                   });
  }

  if (blocking != Blocking::never) {
    report_launch(schema, handle);
    stream.synchronize();
  }
  const bool only_checks = schema.returns().empty() && written_arguments_.empty();
  if (blocking != Blocking::at_end && (wrote || aliases.made_bytes() || only_checks)) {
    report_launch(schema, handle);
  }
}

}  // namespace streamsan::virtual_gpu
