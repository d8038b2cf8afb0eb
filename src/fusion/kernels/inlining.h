#pragma once

// Makes a kernel's body from the tensors that it stores. Each step that they need is computed on
// the spot, at the index that the views, pads and gathers on the way lead to.

#include <set>

#include "fusion/kernels/body.h"

namespace streamsan::fusion {

struct Axis {
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

// A tensor to store.
struct Root {
  StepId tensor = 0;
  Span span = Span::element;
  // How the kernel's points, or its rows, run through the tensor; from the slowest axis. For a
  // partial reduction, they run through its operand.
  std::vector<Axis> axes;
};

struct Draft {
  Sizes outer;  // the extents of the loops
  Sizes inner;
  bool has_rows = false;
  std::vector<Root> roots;
};

// Thrown for a step that the kernel cannot compute, and so would have to load.
struct Misfit {
  StepId step = 0;
  // For a reduction in a kernel without rows: its rows, and the loops that choose among them.
  std::int64_t rows = 0;
  std::int64_t length = 0;
  std::uint64_t loops = 0;
};

// Loads the steps in `stored`, unless they are roots. Splits the draft's loops where a reshaped
// tensor needs it, so that no index has a division.
KernelBody inline_roots(const Program& program, Draft& draft, const std::set<StepId>& stored);

// The partial reduction that the step is a field of, if any.
const Step* partial_behind(const Program& program, StepId id);

}  // namespace streamsan::fusion
