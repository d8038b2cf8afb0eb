#pragma once

// Splits a program into kernels. A tensor is stored only if it is an output, or if a kernel cannot
// compute it where it needs it. Two kernels become one if that moves fewer bytes.

#include "fusion/kernels/body.h"

namespace streamsan::fusion {

// The kernels of each wave need only those of earlier waves.
using Wave = std::vector<KernelBody>;
// Throws Unfusible.
std::vector<Wave> schedule(const Program& program);

}  // namespace streamsan::fusion
