// Layer, RMS and batch normalization, and their backward ops.

#include <limits>

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

// The dimensions of the input that its statistics are taken over, and the others.
struct Norm {
  TensorType input;
  Dimensions reduced;
  Dimensions kept;

  [[nodiscard]] DType wide() const { return widened(input.dtype); }
  [[nodiscard]] double count() const {
    return static_cast<double>(element_count(input.sizes, reduced));
  }
  [[nodiscard]] Sizes statistic_sizes() const {
    Sizes sizes = input.sizes;
    for (const std::size_t d : reduced) sizes[d] = 1;
    return sizes;
  }
};

// Checks the normalised shape, and the parameters that have it.
Norm over_last_dimensions(Lowering& op, std::size_t input_place, std::size_t shape_place,
                          const Lowering::Places& parameters) {
  Norm norm{op.tensor(input_place)};
  op.require(is_floating(norm.input.dtype), "floats");
  const Sizes shape = op.fixed_integers(shape_place);
  const std::size_t rank = norm.input.sizes.size();
  op.require(!shape.empty() && shape.size() <= rank, "a shape that its input ends with");
  Sizes tail;
  for (std::size_t d = 0; d < rank; ++d) {
    (d + shape.size() < rank ? norm.kept : norm.reduced).push_back(d);
    if (!norm.reduced.empty()) tail.push_back(norm.input.sizes[d]);
  }
  op.require(shape == tail || !op.knows_sizes(), "a shape that its input ends with");
  for (const std::size_t place : parameters) {
    op.require(!op.has(place) ||
                   (op.tensor(place).sizes == tail && op.tensor(place).dtype == norm.input.dtype),
               "parameters of a row's shape and dtype");
  }
  return norm;
}

Norm over_all_but_channels(Lowering& op, std::size_t input_place) {
  Norm norm{op.tensor(input_place), {0}, {1}};
  op.require(is_floating(norm.input.dtype), "floats");
  op.require(norm.input.sizes.size() >= 2, "a dimension of channels");
  for (std::size_t d = 2; d < norm.input.sizes.size(); ++d) norm.reduced.push_back(d);
  return norm;
}

// A tensor with one value for each set of elements that is normalised together.
StepId statistic(Lowering& op, const Norm& norm, std::size_t place) {
  const TensorType type = op.tensor(place);
  op.require(element_count(type.sizes) == element_count(norm.input.sizes, norm.kept) &&
                 widened(type.dtype) == norm.wide(),
             "statistics and parameters that fit its input");
  return op.reshape(op.step(place), norm.statistic_sizes());
}

StepId parameter_or(Lowering& op, const Norm& norm, std::size_t place, double neutral) {
  return op.has(place) ? op.step(place) : op.number(neutral, norm.wide());
}

StepId channel_parameter_or(Lowering& op, const Norm& norm, std::size_t place, double neutral) {
  return op.has(place) ? statistic(op, norm, place) : op.number(neutral, norm.wide());
}

StepId inverse_deviation(Lowering& op, const Norm& norm, StepId squares,
                         std::size_t epsilon_place) {
  return op.compute(norm.wide(), "rsqrt($0 * $1 + $2)",
                    {squares, op.number(1 / norm.count(), norm.wide()),
                     op.wide(epsilon_place, norm.input.dtype)});
}

StepId normalised(Lowering& op, const Norm& norm, StepId x, StepId mean, StepId scale) {
  return op.compute(norm.wide(), "times(plus($0, -$1), $2)", {x, mean, scale});
}

void give_copy(Lowering& op, StepId step, DType dtype, const Dimensions& dropped = {}) {
  op.give_contiguous(op.compute(dtype, "$0", {op.view(step, without(op.view_of(step), dropped))}));
}

void layer_norm(Lowering& op) {
  const Norm norm = over_last_dimensions(op, 0, 1, {2, 3});
  op.default_to(4, 1e-5);
  const StepId moments = op.accumulate("Moments", norm.wide(), op.step(0), norm.reduced);
  const StepId mean = op.field(moments, "mean");
  const StepId scale = inverse_deviation(op, norm, op.field(moments, "squares"), 4);
  op.give_contiguous(op.compute(norm.input.dtype, "fma($1, $0, $2)",
                                {normalised(op, norm, op.step(0), mean, scale),
                                 parameter_or(op, norm, 2, 1), parameter_or(op, norm, 3, -0.0)}));
  give_copy(op, mean, norm.wide());
  give_copy(op, scale, norm.wide());
}

void rms_norm(Lowering& op) {
  const Norm norm = over_last_dimensions(op, 0, 1, {2});
  const DType wide = norm.wide();
  op.default_to(3, wide == DType::float32 ? std::numeric_limits<float>::epsilon()
                                          : std::numeric_limits<double>::epsilon());
  const StepId x = op.step(0);
  const StepId squares = op.reduce("Sum", wide, op.compute(wide, "$0 * $0", {x}), norm.reduced);
  const StepId scale = inverse_deviation(op, norm, squares, 3);
  const StepId result =
      op.compute(norm.input.dtype, "times($2, $1 * $0)", {x, scale, parameter_or(op, norm, 2, 1)});
  // Eager takes a channels-last tensor through plain ops, which keep its layout.
  op.name() == "rms_norm" ? op.give_strided(result, suggested_strides(norm.input, norm.input.sizes))
                          : op.give_contiguous(result);
  give_copy(op, scale, wide);
}

// The first argument. Each result is made only if the mask asks for it.
StepId incoming_gradient(Lowering& op, const Norm& norm) {
  op.require(op.tensor(0).sizes == norm.input.sizes && op.tensor(0).dtype == norm.input.dtype,
             "a gradient like its input");
  return op.step(0);
}

Sizes output_mask(Lowering& op, std::size_t place, std::size_t results) {
  Sizes mask = op.fixed_integers(place);
  op.require(mask.size() == results, "a mask for each of its results");
  return mask;
}

// Of the input, from the sums of the gradient and of its product with the normalised input.
StepId input_gradient(Lowering& op, const Norm& norm, StepId gradient, StepId unit, StepId sum,
                      StepId product_sum, StepId scale) {
  const StepId share = op.number(1 / norm.count(), norm.wide());
  const auto mean = [&](StepId total) {
    return op.compute(norm.wide(), "$0 * $1", {total, share});
  };
  return op.compute(norm.input.dtype, "times($0 - $2 - $1 * $3, $4)",
                    {gradient, unit, mean(sum), mean(product_sum), scale});
}

// RMS norm is layer norm without a mean and a bias.
template <bool kHasMean>
void row_norm_backward(Lowering& op) {
  constexpr std::size_t kWeight = kHasMean ? 5 : 4;
  const Norm norm = over_last_dimensions(op, 1, 2, {kWeight});
  const Sizes mask = kHasMean ? output_mask(op, 7, 3) : output_mask(op, 5, 2);
  const DType wide = norm.wide();
  const StepId zero = op.number(0.0, wide);
  const StepId scale = statistic(op, norm, kWeight - 1);
  const StepId unit =
      normalised(op, norm, op.step(1), kHasMean ? statistic(op, norm, 3) : zero, scale);
  const auto times = [&](StepId a, StepId b) { return op.compute(wide, "$0 * $1", {a, b}); };
  const StepId given = incoming_gradient(op, norm);
  const StepId gradient = times(given, parameter_or(op, norm, kWeight, 1));
  const StepId result = input_gradient(
      op, norm, gradient, unit, kHasMean ? op.reduce("Sum", wide, gradient, norm.reduced) : zero,
      op.reduce("Sum", wide, times(gradient, unit), norm.reduced), scale);
  mask[0] != 0 ? op.give_contiguous(result) : op.give_nothing();
  for (std::size_t i = 1; i < mask.size(); ++i) {
    if (mask[i] == 0 || !op.has(kWeight + i - 1)) {
      op.give_nothing();
      continue;
    }
    const StepId term = i == 1 ? times(given, unit) : given;
    give_copy(op, norm.kept.empty() ? term : op.reduce("Sum", wide, term, norm.kept),
              norm.input.dtype, norm.kept);
  }
}

void give_like_input(Lowering& op, const Norm& norm, StepId step) {
  op.give_strided(step, preserved_strides(norm.input));
}

void give_batch_normalised(Lowering& op, const Norm& norm, StepId mean, StepId scale) {
  give_like_input(
      op, norm,
      op.compute(norm.input.dtype, "fma($1, $0, $2)",
                 {normalised(op, norm, op.step(0), mean, scale),
                  channel_parameter_or(op, norm, 1, 1), channel_parameter_or(op, norm, 2, -0.0)}));
}

StepId running_scale(Lowering& op, const Norm& norm, std::size_t place, std::size_t epsilon_place) {
  return op.compute(norm.wide(), "rsqrt($0 + $1)",
                    {statistic(op, norm, place), op.wide(epsilon_place, norm.input.dtype)});
}

void batch_norm_in_inference(Lowering& op) {
  const Norm norm = over_all_but_channels(op, 0);
  give_batch_normalised(op, norm, statistic(op, norm, 3), running_scale(op, norm, 4, 6));
}

// It returns the new running statistics.
void batch_norm_in_training(Lowering& op) {
  const Norm norm = over_all_but_channels(op, 0);
  op.require(op.is_set(5), "training");
  const DType wide = norm.wide();
  const StepId moments = op.accumulate("Moments", wide, op.step(0), norm.reduced);
  const StepId mean = op.field(moments, "mean");
  const StepId squares = op.field(moments, "squares");
  const StepId scale = inverse_deviation(op, norm, squares, 7);
  give_batch_normalised(op, norm, mean, scale);
  give_copy(op, mean, wide, norm.reduced);
  give_copy(op, scale, wide, norm.reduced);
  const StepId unbiased =
      op.compute(wide, "$0 * $1", {squares, op.number(1 / (norm.count() - 1), wide)});
  for (const auto& [place, seen] : {std::pair(3, mean), std::pair(4, unbiased)}) {
    const StepId updated = op.compute(wide, "$1 * $2 + (1 - $2) * $0",
                                      {statistic(op, norm, place), seen, op.wide(6, wide)});
    give_copy(op, updated, op.tensor(place).dtype, norm.reduced);
  }
}

void batch_norm_backward(Lowering& op) {
  const Norm norm = over_all_but_channels(op, 1);
  const Sizes mask = output_mask(op, 9, 3);
  const bool trains = op.is_set(7);
  const DType wide = norm.wide();
  const StepId scale = trains ? statistic(op, norm, 6) : running_scale(op, norm, 4, 8);
  const StepId unit = normalised(op, norm, op.step(1), statistic(op, norm, trains ? 5 : 3), scale);
  const StepId given = incoming_gradient(op, norm);
  const StepId sum = op.reduce("Sum", wide, given, norm.reduced);
  const StepId product_sum =
      op.reduce("Sum", wide, op.compute(wide, "$0 * $1", {unit, given}), norm.reduced);
  const StepId factor = op.compute(wide, "$0 * $1", {scale, channel_parameter_or(op, norm, 2, 1)});
  const StepId result = trains ? input_gradient(op, norm, given, unit, sum, product_sum, factor)
                               : op.compute(norm.input.dtype, "times($0, $1)", {given, factor});
  mask[0] != 0 ? give_like_input(op, norm, result) : op.give_nothing();
  for (const auto& [is_wanted, total] :
       {std::pair(mask[1], product_sum), std::pair(mask[2], sum)}) {
    is_wanted != 0 && op.has(2) ? give_copy(op, total, op.tensor(2).dtype, norm.reduced)
                                : op.give_nothing();
  }
}

const OpRule kNormalizationRules[] = {
    {"layer_norm", kOnly, &layer_norm},
    {"native_layer_norm", kOnly, &layer_norm, {}, 3},
    {"native_layer_norm_backward", kOnly, &row_norm_backward<true>, {}, 3},
    {"rms_norm", kOnly, &rms_norm},
    {"_fused_rms_norm", kOnly, &rms_norm, {}, 2},
    {"_fused_rms_norm_backward", kOnly, &row_norm_backward<false>, {}, 2},
    {"_native_batch_norm_legit_no_training", kOnly, &batch_norm_in_inference},
    {"_native_batch_norm_legit_functional", kOnly, &batch_norm_in_training, {}, 5},
    {"native_batch_norm_backward", kOnly, &batch_norm_backward, {}, 3},
};

}  // namespace

std::span<const OpRule> normalization_ops() { return kNormalizationRules; }

}  // namespace streamsan::fusion
