#pragma once

#include <span>
#include <string_view>

#include "fusion/graph/lowering.h"

namespace streamsan::fusion {

// The overloads of an op that has just one.
inline constexpr std::string_view kOnly = "default";

// Not ATen's: it makes a list of its arguments.
inline constexpr std::string_view kListOp = "list";
// The results of an op that returns a list are its elements.
inline constexpr std::uint32_t kAnyNumber = UINT32_MAX;

struct OpRule {
  enum class Kind : std::uint8_t { plain, view, random };

  std::string_view name;
  // Those of ATen that take their arguments in the same places, between spaces.
  std::string_view overloads;
  void (*lower)(Lowering&);
  std::string_view code = {};  // for rules that share a function
  std::uint32_t results = 1;
  Kind kind = Kind::plain;
};

std::span<const OpRule> arithmetic_ops();
std::span<const OpRule> function_ops();
std::span<const OpRule> reduction_ops();
std::span<const OpRule> normalization_ops();
std::span<const OpRule> loss_ops();
std::span<const OpRule> dropout_ops();
std::span<const OpRule> view_ops();
std::span<const OpRule> indexing_ops();

// Also for the rules of losses.
StepId log_softmax_of(Lowering& op, StepId x, const Dimensions& dimensions);

// By "add", "add.Tensor" or "aten::add.Tensor". Null if there is none.
const OpRule* find_op(std::string_view name);
// Such as "aten::add.Tensor". "default" is the overload without a name.
std::string overload_named(std::string_view op, std::string_view overload);
std::vector<std::string_view> overloads_of(const OpRule& rule);

}  // namespace streamsan::fusion
