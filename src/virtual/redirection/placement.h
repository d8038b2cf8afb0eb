#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

namespace streamsan::virtual_gpu {

// The device that a call runs on. Throws, as PyTorch's CUDA kernels do, if its tensors are on
// several.
c10::Device place_call(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments);

// Of the tensors in lists.
bool is_on_one_device(c10::ArrayRef<c10::IValue> arguments);

}  // namespace streamsan::virtual_gpu
