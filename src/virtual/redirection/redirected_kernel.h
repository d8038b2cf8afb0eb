#pragma once

#include <ATen/core/boxing/OperatorKernel.h>

#include "virtual/redirection/blocking.h"
#include "virtual/redirection/indexed_bytes.h"
#include "virtual/redirection/late_call.h"

namespace streamsan::virtual_gpu {

// Takes the place of an op's CUDA kernel: computes on the CPU at once, and reports one launch.
class RedirectedKernel final : public c10::OperatorKernel {
 public:
  // `target` is the op itself, or a stand-in with the same arguments.
  RedirectedKernel(const c10::OperatorHandle& op, const c10::OperatorHandle& target);

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack);

 private:
  bool is_left_to_pytorch(c10::ArrayRef<c10::IValue> arguments) const;
  void copy_between_devices(const c10::FunctionSchema& schema, torch::jit::Stack& stack);
  void compute(const c10::FunctionSchema& schema, torch::jit::Stack& stack, c10::Device device);

  CpuCall call_;
  LateCall late_call_;
  IndexedBytes indexed_bytes_;
  std::span<const BlockingRule> blocking_rules_;
  bool is_copy_;
  bool is_foreach_;
};

}  // namespace streamsan::virtual_gpu
