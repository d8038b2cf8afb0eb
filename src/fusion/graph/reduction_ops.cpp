// Ops that reduce any dimensions. They accumulate in the wide type, and round only their results.

#include <algorithm>
#include <numeric>

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

// Of the first argument. None, or an empty list, names all.
Dimensions reduced_dimensions(Lowering& op, std::size_t place) {
  const std::size_t rank = op.tensor(0).sizes.size();
  op.require(rank > 0, "a tensor that has dimensions");
  Dimensions dimensions;
  for (const std::int64_t index : op.has(place) ? op.fixed_integers(place) : Sizes{})
    dimensions.push_back(dimension_at(index, rank));
  std::ranges::sort(dimensions);
  op.require(std::ranges::adjacent_find(dimensions) == dimensions.end(), "distinct dimensions");
  if (dimensions.empty()) {
    dimensions.resize(rank);
    std::iota(dimensions.begin(), dimensions.end(), 0);
  }
  return dimensions;
}

void give_reduced(Lowering& op, StepId result, DType dtype, const Dimensions& dimensions,
                  std::size_t keepdim_place) {
  if (!op.is_set(keepdim_place)) result = op.view(result, without(op.view_of(result), dimensions));
  op.give_contiguous(op.compute(dtype, "$0", {result}));
}

// One over the number of elements that are reduced.
StepId share(Lowering& op, const Dimensions& dimensions, DType dtype, double correction = 0) {
  const auto count = static_cast<double>(element_count(op.tensor(0).sizes, dimensions));
  return op.number(1 / std::max(0.0, count - correction), dtype);
}

// Summing halves as floats needs no cast, which would hide what is known of the operand.
StepId summand(Lowering& op, DType dtype) {
  return widened(op.tensor(0).dtype) == dtype ? op.step(0) : op.as(0, dtype);
}

void sum(Lowering& op) {
  const Dimensions dimensions = reduced_dimensions(op, 1);
  const DType own = op.tensor(0).dtype;
  const DType dtype = op.has(3) ? op.fixed_dtype(3) : is_floating(own) ? own : DType::int64;
  op.require(dtype != DType::boolean, "other results than bool");
  give_reduced(op, op.reduce("Sum", widened(dtype), summand(op, dtype), dimensions), dtype,
               dimensions, 2);
}

void mean(Lowering& op) {
  const Dimensions dimensions = reduced_dimensions(op, 1);
  const DType dtype = op.floating(op.has(3) ? op.fixed_dtype(3) : op.tensor(0).dtype);
  const DType wide = widened(dtype);
  const StepId total = op.reduce("Sum", wide, summand(op, dtype), dimensions);
  give_reduced(op, op.compute(wide, "$0 * $1", {total, share(op, dimensions, wide)}), dtype,
               dimensions, 2);
}

void extreme_over(Lowering& op) {
  const Dimensions dimensions = reduced_dimensions(op, 1);
  const DType dtype = op.tensor(0).dtype;
  const DType wide = dtype == DType::boolean ? DType::int32 : widened(dtype);
  give_reduced(op, op.reduce(op.code(), wide, op.step(0), dimensions), dtype, dimensions, 2);
}

// The third argument is the correction, or whether to be unbiased, which comes to the same.
template <bool kWithMean>
void variance(Lowering& op) {
  const Dimensions dimensions = reduced_dimensions(op, 1);
  const DType dtype = op.floating(op.tensor(0).dtype);
  const DType wide = widened(dtype);
  const StepId moments = op.accumulate("Moments", wide, op.step(0), dimensions);
  const StepId factor = share(op, dimensions, wide, op.has(2) ? op.fixed_number(2) : 1);
  give_reduced(op, op.compute(wide, op.code(), {op.field(moments, "squares"), factor}), dtype,
               dimensions, 3);
  if (kWithMean) give_reduced(op, op.field(moments, "mean"), dtype, dimensions, 3);
}

// A safe one gives zeros for a row that is all minus infinity.
template <bool kIsSafe>
StepId softmax_of(Lowering& op, StepId x, const Dimensions& dimensions) {
  // Merging twice costs less than a second exponential, until a row needs several blocks.
  constexpr std::int64_t kLongestInTwoPasses = 8192;
  const TensorType type = op.type_of(x);
  const DType wide = widened(type.dtype);
  // Rounding to 16 bits hides the error of the quick exponential and reciprocal.
  const bool is_quick = is_half(type.dtype);
  const bool is_long = element_count(type.sizes, dimensions) > kLongestInTwoPasses ||
                       reduces_across_memory(type, dimensions);
  auto [largest, total] = is_long ? op.softmax_sums(wide, x, dimensions)
                                  : std::pair(op.reduce("Max", wide, x, dimensions), x);
  const StepId weight =
      op.compute(wide, is_quick ? "quick_exp(plus($0, -$1))" : "exp(plus($0, -$1))", {x, largest});
  if (!is_long) total = op.reduce("Sum", wide, weight, dimensions);
  const StepId result =
      op.compute(type.dtype, "times($0, $1)",
                 {weight, op.compute(wide, is_quick ? "__fdividef(1, $0)" : "1 / $0", {total})});
  return kIsSafe ? op.compute(type.dtype, "$1 == -highest<$T>() ? 0 : $0", {result, largest})
                 : result;
}

template <auto kFunction, bool kTakesDType>
void softmax(Lowering& op) {
  const Dimensions dimensions{dimension_at(op.fixed_integer(1), op.tensor(0).sizes.size())};
  DType dtype = op.tensor(0).dtype;
  if (kTakesDType && op.has(2)) dtype = op.fixed_dtype(2);
  if (!kTakesDType && op.is_set(2)) {
    op.require(dtype == DType::float16, "half_to_float for float16");
    dtype = DType::float32;
  }
  op.give_contiguous(kFunction(op, op.as(0, op.floating(dtype)), dimensions));
}

template <bool kLog>
void softmax_backward(Lowering& op) {
  const TensorType given = op.tensor(0);
  const Dimensions dimensions{dimension_at(op.fixed_integer(2), given.sizes.size())};
  const DType own = op.floating(given.dtype);
  const DType dtype = op.fixed_dtype(3);
  op.require(op.tensor(1).dtype == own && op.tensor(1).sizes == given.sizes &&
                 (dtype == own || (dtype == DType::float16 && own == DType::float32)),
             "a gradient like its output");
  const StepId gradient = op.step(0);
  const StepId y = op.step(1);
  const StepId term = kLog ? gradient : op.compute(widened(own), "times($0, $1)", {gradient, y});
  const StepId total = op.reduce("Sum", widened(own), term, dimensions);
  op.give_contiguous(
      op.compute(dtype, kLog ? "$0 - exp($1) * $2" : "$0 - $1 * $2", {term, y, total}));
}

// Of max and min, only the values can be had.
const OpRule kReductionRules[] = {
    {"sum", "dim_IntList default", &sum},
    {"mean", "dim default", &mean},
    {"amax", kOnly, &extreme_over, "Max"},
    {"amin", kOnly, &extreme_over, "Min"},
    {"max", "dim default", &extreme_over, "Max"},
    {"min", "dim default", &extreme_over, "Min"},
    {"var", "dim correction", &variance<false>, "$0 * $1"},
    {"std", "dim correction", &variance<false>, "sqrt($0 * $1)"},
    {"var_mean", "dim correction", &variance<true>, "$0 * $1", 2},
    {"softmax", "int", &softmax<&softmax_of<false>, true>},
    {"_safe_softmax", kOnly, &softmax<&softmax_of<true>, true>},
    {"log_softmax", "int", &softmax<&log_softmax_of, true>},
    {"_softmax", kOnly, &softmax<&softmax_of<false>, false>},
    {"_log_softmax", kOnly, &softmax<&log_softmax_of, false>},
    {"_softmax_backward_data", kOnly, &softmax_backward<false>},
    {"_log_softmax_backward_data", kOnly, &softmax_backward<true>},
};

}  // namespace

StepId log_softmax_of(Lowering& op, StepId x, const Dimensions& dimensions) {
  const DType dtype = op.type_of(x).dtype;
  const auto [largest, total] = op.softmax_sums(widened(dtype), x, dimensions);
  return op.compute(dtype, "plus($0, -$1) - $2",
                    {x, largest, op.compute(widened(dtype), "log($0)", {total})});
}

std::span<const OpRule> reduction_ops() { return kReductionRules; }

}  // namespace streamsan::fusion
