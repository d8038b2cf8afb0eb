#pragma once

// Where PyTorch's schemas mislead about the memory that an op touches.

#include <ATen/core/function_schema.h>

#include <string_view>

#include "torch/ops/argument_rule.h"

namespace streamsan::pytorch {

bool touches_no_data(std::string_view op);
// For a composite op, which otherwise touches data only through the ops that it calls.
bool reads_values_itself(const c10::FunctionSchema& schema);
// Its backward launches kernels, whose reports need the forward line.
bool is_view_with_backward_work(std::string_view op);

void correct(ArgumentRule& rule, const c10::FunctionSchema& schema);

}  // namespace streamsan::pytorch
