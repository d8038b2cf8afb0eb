#pragma once

// Shapes and strides, by the rules that eager PyTorch's results follow.

#include <span>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

std::int64_t element_count(const Sizes& sizes);
// Throws Unfusible.
Sizes broadcast(const Sizes& first, const Sizes& second);

Sizes contiguous_strides(const Sizes& sizes);
// Of an elementwise op's result. Earlier operands have more say.
Sizes elementwise_strides(const Sizes& sizes, std::span<const TensorType> operands);
// Of a copy that preserves the format.
Sizes preserved_strides(const TensorType& source);

}  // namespace streamsan::fusion
