#include "fusion/graph/lowering.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "fusion/graph/layout.h"
#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

int category(DType dtype) { return is_floating(dtype) ? 2 : dtype == DType::boolean ? 0 : 1; }

DType promoted(DType a, DType b) {
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (a != b && is_half(a) && is_half(b)) return DType::float32;
  return bytes_of(a) >= bytes_of(b) ? a : b;
}

}  // namespace

std::vector<Term> Lowering::apply(std::string_view op, std::vector<Term> arguments) {
  const OpRule& rule = *find_op(op);
  op_ = rule.name;
  code_ = rule.code;
  arguments_ = std::move(arguments);
  require(std::ranges::any_of(arguments_, [](const Term& each) { return each.step.has_value(); }),
          "a CUDA tensor");
  rule.lower(*this);
  return std::exchange(results_, {});
}

void Lowering::require(bool condition, std::string_view what) const {
  if (!condition) throw Unfusible(fmt::format("{} fuses only with {}", op_, what));
}

const Term& Lowering::term(std::size_t place) const {
  static const Term kNone;
  return place < arguments_.size() ? arguments_[place] : kNone;
}

bool Lowering::has(std::size_t place) const {
  return !is_number(place) || !std::holds_alternative<std::monostate>(term(place).value);
}

void Lowering::default_to(std::size_t place, Constant value) {
  if (has(place)) return;
  arguments_.resize(std::max(arguments_.size(), place + 1));
  arguments_[place] = {.value = std::move(value)};
}

const Constant& Lowering::fixed(std::size_t place) {
  require(is_number(place), "a constant where it has a tensor");
  if (term(place).input) program_.fixed_inputs.push_back(*term(place).input);
  return term(place).value;
}

double Lowering::fixed_number(std::size_t place) {
  return std::visit(
      [&]<class Held>(const Held& value) {
        require(std::is_arithmetic_v<Held>, "a number where it has none");
        if constexpr (std::is_arithmetic_v<Held>) return static_cast<double>(value);
        return 0.0;
      },
      fixed(place));
}

DType Lowering::fixed_dtype(std::size_t place) {
  if (!knows_sizes_ && term(place).input) return DType::float32;
  const auto* number = std::get_if<std::int64_t>(&fixed(place));
  require(number != nullptr && dtype_numbered(*number).has_value(),
          "the dtypes that the fuser has");
  return *dtype_numbered(*number);
}

TensorType Lowering::tensor(std::size_t place) const {
  require(is_tensor(place), "a CUDA tensor where it has none");
  return program_.steps[*term(place).step].type;
}

DType Lowering::dtype_of_number(const Term& term) const {
  if (std::holds_alternative<bool>(term.value)) return DType::boolean;
  if (std::holds_alternative<std::int64_t>(term.value)) return DType::int64;
  require(std::holds_alternative<double>(term.value), "a tensor or number where it has neither");
  return default_dtype_;
}

// Tensors with dimensions outrank those without, which outrank numbers, unless the lower rank is of
// a higher category.
DType Lowering::common(Places places) const {
  std::array<std::optional<DType>, 3> by_rank;
  for (const std::size_t place : places) {
    if (!has(place)) continue;
    const Term& each = term(place);
    const std::size_t rank = is_number(place)                             ? 2
                             : each.step && !sizes_of(*each.step).empty() ? 0
                                                                          : 1;
    const DType dtype = each.step         ? tensor(place).dtype
                        : each.host_dtype ? *each.host_dtype
                                          : dtype_of_number(each);
    by_rank[rank] = promoted(by_rank[rank].value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType> dtype : by_rank) {
    if (dtype && (!result || category(*dtype) > category(*result))) result = dtype;
  }
  require(result.has_value(), "its operands");
  return *result;
}

DType Lowering::common_floating(Places places) const {
  const DType dtype = common(places);
  return is_floating(dtype) ? dtype : default_dtype_;
}

StepId Lowering::add(Step step) {
  program_.steps.push_back(std::move(step));
  return program_.steps.size() - 1;
}

StepId Lowering::scalar(std::size_t place, DType dtype, DType limit, Scalar::Change change) {
  const Term& given = term(place);
  const bool is_real = is_floating(given.host_dtype ? *given.host_dtype : dtype_of_number(given));
  require(is_floating(dtype) || dtype == DType::boolean || !is_real, "whole numbers for integers");
  return add({.kind = Step::Kind::scalar,
              .type = {dtype},
              .scalar = {given.input, given.value, change, limit}});
}

StepId Lowering::as(std::size_t place, DType dtype) {
  const StepId step = is_tensor(place) ? *term(place).step
                                       : scalar(place, widened(dtype), dtype, Scalar::Change::none);
  return program_.steps[step].type.dtype == dtype ? step : compute(dtype, "$0", {step});
}

StepId Lowering::wide(std::size_t place, DType dtype, Scalar::Change change) {
  return is_tensor(place) ? as(place, dtype)
                          : scalar(place, widened(dtype), widened(dtype), change);
}

StepId Lowering::number(double value, DType dtype) {
  return add({.kind = Step::Kind::scalar, .type = {dtype}, .scalar = {.value = value}});
}

StepId Lowering::compute(DType dtype, std::string_view code, std::vector<StepId> operands) {
  Sizes sizes;
  for (const StepId operand : operands) sizes = broadcast(sizes, sizes_of(operand));
  return add({.type = {dtype, std::move(sizes)},
              .code = std::string(code),
              .operands = std::move(operands)});
}

StepId Lowering::reduce(DType dtype, std::string_view accumulator, StepId operand) {
  Sizes sizes = sizes_of(operand);
  sizes.back() = 1;
  return add({Step::Kind::reduce, {dtype, std::move(sizes)}, std::string(accumulator), {operand}});
}

void Lowering::give(StepId step, Places layout_from) {
  std::vector<TensorType> operands;
  for (const std::size_t place : layout_from) {
    if (has(place)) operands.push_back(is_tensor(place) ? tensor(place) : TensorType{});
  }
  give(step, elementwise_strides(sizes_of(step), operands));
}

void Lowering::give(StepId step, Sizes strides) {
  program_.steps[step].type.strides = std::move(strides);
  results_.push_back({.step = step});
}

void Lowering::give_row_result(StepId step, const Sizes& rows, bool drops_last_dimension) {
  Step& result = program_.steps[step];
  result.rows = rows;
  result.drops_last_dimension = drops_last_dimension;
  if (drops_last_dimension) result.type.sizes.pop_back();
  give(step, contiguous_strides(result.type.sizes));
}

}  // namespace streamsan::fusion
