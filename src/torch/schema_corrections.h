#pragma once

// Where PyTorch's schemas mislead about the memory that an op touches.

#include <functional>
#include <optional>
#include <string_view>

#include "torch/op_digest.h"

namespace streamsan::pytorch {

bool touches_no_data(std::string_view op);
// Its backward launches kernels, whose reports need the forward line.
bool is_view_with_backward_work(std::string_view op);

// Gives false if the argument is not touched at all. `index_of` finds another argument by name.
bool correct(ArgumentRule& rule, std::string_view op, std::string_view argument,
             const std::function<std::optional<int>(std::string_view)>& index_of);

}  // namespace streamsan::pytorch
