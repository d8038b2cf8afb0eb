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
  const auto is_on_gpu = [](const Term& each) { return each.step || !each.elements.empty(); };
  require(op_ == kListOp || std::ranges::any_of(arguments_, is_on_gpu), "a CUDA tensor");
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
  if (!has(place)) replace(place, std::move(value));
}

void Lowering::replace(std::size_t place, Constant value) {
  arguments_.resize(std::max(arguments_.size(), place + 1));
  arguments_[place] = {.value = std::move(value)};
}

const Constant& Lowering::fixed(std::size_t place) {
  require(is_number(place) && term(place).elements.empty(), "a constant where it has a tensor");
  if (term(place).input) program().fixed_inputs.push_back(*term(place).input);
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

std::int64_t Lowering::fixed_integer(std::size_t place) {
  const auto* number = std::get_if<std::int64_t>(&fixed(place));
  require(number != nullptr, "an integer where it has something else");
  return *number;
}

Sizes Lowering::fixed_integers(std::size_t place) {
  const auto* list = std::get_if<Sizes>(&fixed(place));
  return list != nullptr ? *list : Sizes{fixed_integer(place)};
}

Lowering::Places Lowering::unpack(std::size_t place) {
  constexpr std::size_t kMostParameters = 16;
  const std::vector<Term> elements = term(place).elements;
  require(!elements.empty(), "a list of CUDA tensors");
  arguments_.resize(std::max(arguments_.size(), kMostParameters));
  Places places;
  for (const Term& element : elements) {
    places.push_back(arguments_.size());
    arguments_.push_back(element);
  }
  return places;
}

DType Lowering::fixed_dtype(std::size_t place) {
  if (!knows_sizes_ && term(place).input) return DType::float32;
  const auto* number = std::get_if<std::int64_t>(&fixed(place));
  require(number != nullptr && dtype_numbered(*number).has_value(),
          "the dtypes that the fuser has");
  return *dtype_numbered(*number);
}

StepId Lowering::step(std::size_t place) const {
  require(is_tensor(place), "a CUDA tensor where it has none");
  return *term(place).step;
}

TensorType Lowering::tensor(std::size_t place) const { return type_of(step(place)); }

DType Lowering::floating(DType dtype) const {
  require(is_floating(dtype), "floats");
  return dtype;
}

DType Lowering::dtype_of_number(const Term& term) const {
  if (std::holds_alternative<bool>(term.value)) return DType::boolean;
  if (std::holds_alternative<std::int64_t>(term.value)) return DType::int64;
  require(std::holds_alternative<double>(term.value), "a tensor or number where it has neither");
  return default_dtype_;
}

// Tensors with dimensions outrank those without, which outrank numbers, unless the lower rank is of
// a higher category.
DType Lowering::common(const Places& places) const {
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

DType Lowering::common_floating(const Places& places) const {
  const DType dtype = common(places);
  return is_floating(dtype) ? dtype : default_dtype_;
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
  return cast(
      is_tensor(place) ? step(place) : scalar(place, widened(dtype), dtype, Scalar::Change::none),
      dtype);
}

StepId Lowering::wide(std::size_t place, DType dtype, Scalar::Change change) {
  return is_tensor(place) ? as(place, dtype)
                          : scalar(place, widened(dtype), widened(dtype), change);
}

void Lowering::give(StepId step, const Places& layout_from) {
  std::vector<TensorType> operands;
  for (const std::size_t place : layout_from) {
    if (has(place)) operands.push_back(is_tensor(place) ? tensor(place) : TensorType{});
  }
  give_strided(step, elementwise_strides(sizes_of(step), operands));
}

void Lowering::give_strided(StepId step, Sizes strides) {
  program().steps[step].type.strides = std::move(strides);
  program().steps[step].op = op_;
  results_.push_back({.step = step});
}

void Lowering::give_arguments_as_list() {
  if (std::ranges::any_of(arguments_, [](const Term& each) { return each.step.has_value(); })) {
    results_.push_back({.elements = arguments_});
    return;
  }
  Sizes integers;
  for (std::size_t place = 0; place < arguments_.size(); ++place)
    integers.push_back(fixed_integer(place));
  results_.push_back({.value = std::move(integers)});
}

}  // namespace streamsan::fusion
