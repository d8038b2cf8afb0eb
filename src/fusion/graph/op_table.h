#pragma once

#include <span>
#include <string_view>

#include "fusion/graph/lowering.h"

namespace streamsan::fusion {

// The overloads of an op that has just one.
inline constexpr std::string_view kOnly = "default";

struct OpRule {
  std::string_view name;
  // Those of ATen that take their arguments in the same places, between spaces.
  std::string_view overloads;
  void (*lower)(Lowering&);
  std::string_view code = {};  // for rules that share a function
  std::uint32_t results = 1;
};

std::span<const OpRule> arithmetic_ops();
std::span<const OpRule> function_ops();
std::span<const OpRule> row_ops();

// By "add", "add.Tensor" or "aten::add.Tensor". Null if there is none.
const OpRule* find_op(std::string_view name);
// "default" is the overload without a name.
std::vector<std::string_view> overloads_of(const OpRule& rule);

}  // namespace streamsan::fusion
