#pragma once

// All that a call with given input types needs, but the compiled code.

#include "fusion/kernels/geometry.h"

namespace streamsan::fusion {

struct Plan {
  // The call's tensors are numbered: its inputs, and then these, which it allocates.
  using Slot = std::uint32_t;

  struct Kernel {
    struct Tensor {
      Slot slot = 0;
      bool is_written = false;
    };
    std::string code;
    LaunchShape launch;
    std::vector<Tensor> tensors;
    std::vector<std::pair<Scalar, DType>> scalars;
    std::vector<std::uint64_t> indices;
  };

  std::vector<TensorType> allocations;
  std::vector<Slot> outputs;
  std::vector<Kernel> kernels;
  std::vector<std::pair<std::uint32_t, Constant>> fixed_inputs;  // which it holds only for
};

// `architecture` is 90 for an H100. Throws Unfusible.
Plan make_plan(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype,
               int architecture);

// The bits of a kernel's scalar parameter. Throws Unfusible if the value is out of range.
std::uint64_t scalar_argument(const Scalar& scalar, const Constant& value, DType dtype);

}  // namespace streamsan::fusion
