#pragma once

#include "fusion/graph/program.h"

namespace streamsan::fusion {

// The bits of a kernel's scalar parameter. Throws Unfusible if the value is out of range.
std::uint64_t scalar_argument(const Scalar& scalar, const Constant& value, DType dtype);

}  // namespace streamsan::fusion
