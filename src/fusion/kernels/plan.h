#pragma once

// All that a call with given input types needs, but the compiled code.

#include "fusion/graph/views.h"
#include "fusion/kernels/geometry.h"
#include "fusion/kernels/kernel_text.h"

namespace streamsan::fusion {

struct Plan {
  // The call's tensors are numbered: its inputs, and then those that it allocates.
  using Slot = std::uint32_t;

  struct Allocation {
    TensorType type;
    // Inputs whose memory it can have instead, if the caller has no more use for them.
    std::vector<Slot> reusable;
  };

  struct Output {
    Slot slot = 0;
    std::optional<View> view;  // of that tensor
  };

  // The elements that a kernel reads or writes.
  struct Footprint {
    Slot slot = 0;
    bool is_written = false;
    View view;
    bool is_indexed = false;  // by a tensor, so that only some of them are read
  };

  struct Kernel {
    std::string code;
    LaunchShape launch;
    // A tensor is named by its slot, and a scalar by its place in `scalars`.
    std::vector<KernelArgument> arguments;
    std::vector<Footprint> footprints;
    std::vector<Slot> last_uses;  // of temporary tensors
  };

  std::vector<Allocation> allocations;
  std::vector<Output> outputs;
  std::vector<Kernel> kernels;
  std::vector<std::pair<Scalar, DType>> scalars;
  std::vector<Draw> draws;
  // The plan is valid only while these inputs keep these values.
  std::vector<std::pair<std::uint32_t, Constant>> fixed_inputs;
};

// `architecture` is 90 for an H100. Throws Unfusible.
Plan make_plan(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype,
               int architecture);

}  // namespace streamsan::fusion
