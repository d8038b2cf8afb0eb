#pragma once

// Shapes and strides, by the rules that eager PyTorch's results follow.

#include <span>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

using Dimensions = std::vector<std::size_t>;

std::int64_t element_count(const Sizes& sizes);
// The product of the sizes of some dimensions.
std::int64_t element_count(const Sizes& sizes, const Dimensions& dimensions);
constexpr std::int64_t divided_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
// From an index that may count from the end. Throws Unfusible.
std::size_t dimension_at(std::int64_t index, std::size_t rank);
// Those that have more than one element, from the largest stride to the smallest.
Dimensions memory_order(const TensorType& tensor);
bool is_contiguous(const TensorType& tensor);
// Whether its strides suggest the channels-last format, for four or five dimensions.
bool looks_channels_last(const TensorType& tensor);
Sizes channels_last_strides(const Sizes& sizes);
// Strides for `sizes` in the format that a tensor suggests: channels-last, or else contiguous.
Sizes suggested_strides(const TensorType& tensor, const Sizes& sizes);
// Throws Unfusible.
Sizes broadcast(const Sizes& first, const Sizes& second);

Sizes contiguous_strides(const Sizes& sizes);
// Of an elementwise op's result. Earlier operands have more say.
Sizes elementwise_strides(const Sizes& sizes, std::span<const TensorType> operands);
// Of a copy that preserves the format.
Sizes preserved_strides(const TensorType& source);

}  // namespace streamsan::fusion
