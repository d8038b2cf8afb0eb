#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace streamsan::virtual_gpu {

// Runs an op on CPU tensors, unseen by autograd, autocast and every observer.
class CpuCall {
 public:
  CpuCall(const c10::OperatorHandle& target, bool is_random);

  // Random numbers follow the CUDA generator among the arguments, or else the device's, and advance
  // it. A capture must leave the generator alone.
  void seed(torch::jit::Stack& stack, c10::Device device, bool capturing) const;
  // After seed().
  void run(torch::jit::Stack& stack) const;

 private:
  c10::OperatorHandle target_;
  bool is_random_;
  bool gives_contiguous_;
  std::optional<int> generator_argument_;
};

}  // namespace streamsan::virtual_gpu
