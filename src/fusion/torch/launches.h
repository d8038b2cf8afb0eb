#pragma once

// Runs a plan on tensors.

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include "fusion/kernels/plan.h"
#include "fusion/runtime/driver.h"

namespace streamsan::fusion {

struct LoadedPlan : Plan {
  std::vector<LoadedKernel> loaded;
};

// On the device's current stream, under `name` in reports. An output may take the memory of an
// input that is marked in `spare` and has no other owner. Throws Unfusible only while nothing has
// changed.
std::vector<at::Tensor> launch_all(const LoadedPlan& plan, c10::ArrayRef<c10::IValue> inputs,
                                   c10::ArrayRef<char> spare, c10::DeviceIndex device,
                                   std::string_view name);

// A tensor on the same storage, which autograd knows nothing of. The offset counts from `base`'s.
at::Tensor alias_of(const at::Tensor& base, const View& view, caffe2::TypeMeta dtype);

}  // namespace streamsan::fusion
