#pragma once

// ATen's view ops as arithmetic on sizes and strides, for both fused kernels and the executor.

#include <optional>

#include "fusion/graph/layout.h"

namespace streamsan::fusion {

struct View {
  Sizes sizes;
  Sizes strides;
  std::int64_t offset = 0;
};

// Takes the op's arguments after the tensor. Throws Unfusible wherever eager would raise.
using ViewFunction = std::vector<View> (*)(View source, std::span<const Constant> arguments);

struct ViewOp {
  std::string_view name;
  std::string_view overloads;
  ViewFunction apply;
  bool returns_list = false;
};
std::span<const ViewOp> view_table();
// Null if there is none.
const ViewOp* find_view(std::string_view name);

// Fills in a size of -1. Throws Unfusible.
Sizes resolved_sizes(Sizes sizes, std::int64_t count);
// None if the elements must be copied to get this shape.
std::optional<View> reshaped(const View& source, const Sizes& sizes);
// Bounds may count from the end, and pass it.
View sliced(View source, std::size_t dimension, std::int64_t start, std::int64_t end,
            std::int64_t step = 1);
View expanded(const View& source, const Sizes& sizes);
View without(View source, const Dimensions& dimensions);
View unsqueezed(View source, std::size_t dimension);

}  // namespace streamsan::fusion
