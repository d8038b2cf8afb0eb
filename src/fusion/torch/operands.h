#pragma once

// Between PyTorch's values and the graph's. What has no counterpart throws Unfusible.

#include <ATen/core/ivalue.h>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

// Strided, on the CPU or a GPU, and with no lazy negation or subclass.
bool is_plain(const at::Tensor& tensor);
// A dispatch mode, transform or tracer, which expects to see each op.
bool is_mode_active();

DType dtype_of(c10::ScalarType type);
// Also reads a CPU tensor without dimensions.
Constant constant_of(const c10::IValue& value);
c10::IValue ivalue_of(const Constant& constant);
// A CPU tensor with dimensions is taken for a CUDA one: check the devices first.
Operand operand_of(const c10::IValue& value);

// All that a plan depends on, but the values of numbers.
using Signature = c10::SmallVector<std::int64_t, 64>;
// Also checks that the kernels would do all that the ops do in this thread's state. Gives the
// device.
c10::DeviceIndex read_signature(c10::ArrayRef<c10::IValue> inputs, Signature& signature);

}  // namespace streamsan::fusion
