// Ops that reduce the last dimension. They accumulate in the wide type, and round only their
// results.

#include <limits>

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

// The shape of the first argument, whose last dimension must be the one that `dim_place` names.
Sizes rows_of(Lowering& op, std::optional<std::size_t> dim_place) {
  Sizes rows = op.tensor(0).sizes;
  op.require(!rows.empty() && rows.back() > 0, "rows that are not empty");
  if (!dim_place) return rows;
  const auto last = static_cast<std::int64_t>(rows.size()) - 1;
  const Constant& dim = op.fixed(*dim_place);
  const bool means_all = !op.has(*dim_place) || dim == Constant(Sizes{});
  const auto is = [&](std::int64_t index) {
    return dim == Constant(index) || dim == Constant(Sizes{index});
  };
  op.require(means_all ? last == 0 : is(last) || is(-1), "the last dimension");
  return rows;
}

DType floating(const Lowering& op, DType dtype) {
  op.require(is_floating(dtype), "floats");
  return dtype;
}

bool is_set(Lowering& op, std::size_t place) {
  return op.has(place) && op.fixed_number(place) != 0;
}

// One over the row's length.
StepId share(Lowering& op, const Sizes& rows, DType dtype, double correction = 0) {
  return op.number(1 / std::max(0.0, static_cast<double>(rows.back()) - correction), dtype);
}

void sum(Lowering& op) {
  const Sizes rows = rows_of(op, 1);
  const DType own = op.tensor(0).dtype;
  const DType dtype = op.has(3) ? op.fixed_dtype(3) : is_floating(own) ? own : DType::int64;
  op.require(dtype != DType::boolean, "other results than bool");
  const StepId total = op.reduce(widened(dtype), "Sum", op.as(0, dtype));
  op.give_row_result(op.compute(dtype, "$0.value", {total}), rows, !is_set(op, 2));
}

void mean(Lowering& op) {
  const Sizes rows = rows_of(op, 1);
  const DType dtype = floating(op, op.has(3) ? op.fixed_dtype(3) : op.tensor(0).dtype);
  const StepId total = op.reduce(widened(dtype), "Sum", op.as(0, dtype));
  op.give_row_result(op.compute(dtype, "$0.value * $1", {total, share(op, rows, widened(dtype))}),
                     rows, !is_set(op, 2));
}

void row_extreme(Lowering& op) {
  const Sizes rows = rows_of(op, 1);
  const DType dtype = op.tensor(0).dtype;
  const StepId best = op.reduce(dtype == DType::boolean ? DType::int32 : widened(dtype), op.code(),
                                op.as(0, dtype));
  op.give_row_result(op.compute(dtype, "$0.value", {best}), rows, !is_set(op, 2));
}

// The third argument is the correction, or whether to be unbiased, which comes to the same.
void variance(Lowering& op) {
  const Sizes rows = rows_of(op, 1);
  const DType dtype = floating(op, op.tensor(0).dtype);
  const StepId moments = op.reduce(widened(dtype), "Moments", op.as(0, dtype));
  const StepId factor = share(op, rows, widened(dtype), op.has(2) ? op.fixed_number(2) : 1);
  op.give_row_result(op.compute(dtype, op.code(), {moments, factor}), rows, !is_set(op, 3));
}

template <bool kLog, bool kTakesDType>
void softmax(Lowering& op) {
  const Sizes rows = rows_of(op, 1);
  DType dtype = op.tensor(0).dtype;
  if (kTakesDType && op.has(2)) dtype = op.fixed_dtype(2);
  if (!kTakesDType && is_set(op, 2)) {
    op.require(dtype == DType::float16, "half_to_float for float16");
    dtype = DType::float32;
  }
  const DType wide = widened(floating(op, dtype));
  const StepId x = op.as(0, dtype);
  const StepId shifted = op.compute(wide, "plus($0, -$1.value)", {x, op.reduce(wide, "Max", x)});
  // Rounding to 16 bits hides the error of the quick exponential and reciprocal.
  const StepId weight = op.compute(wide, is_half(dtype) ? "__expf($0)" : "exp($0)", {shifted});
  const StepId total = op.reduce(wide, "Sum", weight);
  StepId result = 0;
  if (kLog) {
    result = op.compute(dtype, "$0 - $1", {shifted, op.compute(wide, "log($0.value)", {total})});
  } else if (is_half(dtype)) {
    result = op.compute(dtype, "$0 * $1",
                        {weight, op.compute(wide, "__fdividef(1, $0.value)", {total})});
  } else {
    result = op.compute(dtype, "$0 / $1.value", {weight, total});
  }
  op.give_row_result(result, rows);
}

template <bool kLog>
void softmax_backward(Lowering& op) {
  const Sizes rows = rows_of(op, 2);
  const DType own = floating(op, op.tensor(0).dtype);
  const DType dtype = op.fixed_dtype(3);
  op.require(op.tensor(1).dtype == own && op.tensor(1).sizes == rows &&
                 (dtype == own || (dtype == DType::float16 && own == DType::float32)),
             "a gradient like its output");
  const StepId gradient = op.as(0, own);
  const StepId y = op.as(1, own);
  const StepId term = kLog ? gradient : op.compute(widened(own), "times($0, $1)", {gradient, y});
  const StepId total = op.reduce(widened(own), "Sum", term);
  op.give_row_result(
      op.compute(dtype, kLog ? "$0 - exp($1) * $2.value" : "$0 - $1 * $2.value", {term, y, total}),
      rows);
}

// Checks the normalised shape, and the weight and bias from the third argument on.
Sizes normalised_rows(Lowering& op, std::size_t parameters) {
  Sizes rows = rows_of(op, std::nullopt);
  const auto is_row = [&](const Sizes& sizes) {
    return sizes.size() == 1 && (sizes[0] == rows.back() || !op.knows_sizes());
  };
  Constant shape = op.fixed(1);
  if (const auto* length = std::get_if<std::int64_t>(&shape)) shape = Sizes{*length};
  op.require(std::holds_alternative<Sizes>(shape) && is_row(std::get<Sizes>(shape)),
             "the last dimension");
  for (std::size_t place = 2; place < 2 + parameters; ++place) {
    op.require(!op.has(place) ||
                   (is_row(op.tensor(place).sizes) && op.tensor(place).dtype == op.tensor(0).dtype),
               "parameters of a row's length and dtype");
  }
  return rows;
}

void layer_norm(Lowering& op) {
  const Sizes rows = normalised_rows(op, 2);
  const DType dtype = floating(op, op.tensor(0).dtype);
  const DType wide = widened(dtype);
  op.default_to(4, 1e-5);
  const StepId x = op.as(0, dtype);
  const StepId moments = op.reduce(wide, "Moments", x);
  const StepId mean = op.compute(wide, "$0.mean", {moments});
  const StepId scale = op.compute(wide, "rsqrt($0.squares * $1 + $2)",
                                  {moments, share(op, rows, wide), op.wide(4, dtype)});
  const auto parameter = [&](std::size_t place, double neutral) {
    return op.has(place) ? op.as(place, dtype) : op.number(neutral, wide);
  };
  op.give_row_result(op.compute(dtype, "fma($3, $2 * plus($0, -$1), $4)",
                                {x, mean, scale, parameter(2, 1), parameter(3, -0.0)}),
                     rows);
  op.give_row_result(mean, rows);
  op.give_row_result(scale, rows);
}

void rms_norm(Lowering& op) {
  const Sizes rows = normalised_rows(op, 1);
  const DType dtype = floating(op, op.tensor(0).dtype);
  const DType wide = widened(dtype);
  op.default_to(3, wide == DType::float32 ? std::numeric_limits<float>::epsilon()
                                          : std::numeric_limits<double>::epsilon());
  const StepId x = op.as(0, dtype);
  const StepId total = op.reduce(wide, "Sum", op.compute(wide, "$0 * $0", {x}));
  const StepId scale = op.compute(wide, "rsqrt($0.value * $1 + $2)",
                                  {total, share(op, rows, wide), op.wide(3, dtype)});
  op.give_row_result(op.compute(dtype, "times($2, $1 * $0)",
                                {x, scale, op.has(2) ? op.as(2, dtype) : op.number(1, wide)}),
                     rows);
  op.give_row_result(scale, rows);
}

// Of max and min, only the values can be had.
const OpRule kRowRules[] = {
    {"sum", "dim_IntList", &sum},
    {"mean", "dim", &mean},
    {"amax", kOnly, &row_extreme, "Max"},
    {"amin", kOnly, &row_extreme, "Min"},
    {"max", "dim", &row_extreme, "Max"},
    {"min", "dim", &row_extreme, "Min"},
    {"var", "dim correction", &variance, "$0.squares * $1"},
    {"std", "dim correction", &variance, "sqrt($0.squares * $1)"},
    {"softmax", "int", &softmax<false, true>},
    {"log_softmax", "int", &softmax<true, true>},
    {"_softmax", kOnly, &softmax<false, false>},
    {"_log_softmax", kOnly, &softmax<true, false>},
    {"_softmax_backward_data", kOnly, &softmax_backward<false>},
    {"_log_softmax_backward_data", kOnly, &softmax_backward<true>},
    {"layer_norm", kOnly, &layer_norm},
    {"native_layer_norm", kOnly, &layer_norm, {}, 3},
    {"rms_norm", kOnly, &rms_norm},
    {"_fused_rms_norm", kOnly, &rms_norm, {}, 2},
};

}  // namespace

std::span<const OpRule> row_ops() { return kRowRules; }

}  // namespace streamsan::fusion
