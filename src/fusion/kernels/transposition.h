#pragma once

// A kernel would use one element of each memory transaction of a tensor that lies across its walk.
// So it gets a copy that lies along it, which a kernel of its own makes, tile by tile.

#include <optional>

#include "fusion/kernels/plan.h"

namespace streamsan::fusion {

struct Transposition {
  TensorType copy;
  Plan::Kernel kernel;  // its tensors are still to be named: the source, and then the target
};

// To the copy if the port is read, else from it. None if the port is better used as it is.
std::optional<Transposition> transposition_for(const KernelBody& body, const Port& port);

}  // namespace streamsan::fusion
