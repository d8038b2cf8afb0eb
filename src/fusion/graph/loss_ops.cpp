// The negative log likelihood and cross-entropy of rows of scores, with a class for each row.

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

// As at::Reduction numbers them.
enum Reduction : std::int64_t { kNone, kMean, kSum };

// These four arguments follow one another in each op. The tensors are columns.
struct Targets {
  StepId counts = 0;   // whether the row is not ignored
  StepId classes = 0;  // zero where it is
  StepId weights = 0;
  std::int64_t reduction = kMean;
};

Targets targets_for(Lowering& op, const TensorType& scores, std::size_t first) {
  op.default_to(first + 2, std::int64_t{kMean});
  op.default_to(first + 3, std::int64_t{-100});
  op.require(scores.sizes.size() == 2 && op.tensor(first).dtype == DType::int64 &&
                 op.tensor(first).sizes == Sizes{scores.sizes[0]},
             "a matrix of scores, and a class for each row");
  const DType wide = widened(op.floating(scores.dtype));
  Targets targets{.reduction = op.fixed_integer(first + 2)};
  op.require(targets.reduction >= kNone && targets.reduction <= kSum, "a known reduction");
  const StepId given = op.reshape(op.step(first), {scores.sizes[0], 1});
  targets.counts = op.compute(DType::boolean, "$0 != $1", {given, op.as(first + 3, DType::int64)});
  targets.classes = op.compute(DType::int64, "$0 ? $1 : 0", {targets.counts, given});
  StepId weight = op.number(1.0, wide);
  if (op.has(first + 1)) {
    const TensorType table = op.tensor(first + 1);
    op.require(table.dtype == scores.dtype && table.sizes == Sizes{scores.sizes[1]},
               "a weight for each class");
    const View start{op.sizes_of(given), {0, 0}, op.view_of(op.step(first + 1)).offset};
    weight = op.gather(op.view(op.step(first + 1), start),
                       {{targets.classes, {table.sizes[0], table.strides[0]}}});
  }
  targets.weights = op.compute(wide, "$0 ? $1 : 0", {targets.counts, weight});
  return targets;
}

void give_loss(Lowering& op, StepId log_probabilities) {
  const TensorType scores = op.type_of(log_probabilities);
  const Targets targets = targets_for(op, scores, 1);
  const DType wide = widened(scores.dtype);
  View first_column = op.view_of(log_probabilities);
  first_column.sizes[1] = 1;
  const StepId chosen = op.gather(op.view(log_probabilities, first_column),
                                  {{targets.classes, {scores.sizes[1], scores.strides[1]}}});
  const StepId losses =
      op.compute(wide, "$0 ? -times($1, $2) : 0", {targets.counts, chosen, targets.weights});
  const auto give = [&](StepId step, const Sizes& sizes) {
    op.give_contiguous(op.compute(scores.dtype, "$0", {op.reshape(step, sizes)}));
  };
  if (targets.reduction == kNone) {
    give(losses, {scores.sizes[0]});
    return give(op.number(0.0, wide), {});
  }
  const StepId total = op.reduce("Sum", wide, losses, {0, 1});
  const StepId weight = op.reduce("Sum", wide, targets.weights, {0, 1});
  give(targets.reduction == kMean ? op.compute(wide, "$0 / $1", {total, weight}) : total, {});
  give(weight, {});
}

void likelihood(Lowering& op) { give_loss(op, op.step(0)); }

void cross_entropy(Lowering& op) {
  op.require(op.tensor(0).sizes.size() == 2 && !op.is_set(5), "a matrix, and no label smoothing");
  give_loss(op, log_softmax_of(op, op.as(0, op.floating(op.tensor(0).dtype)), {1}));
}

void likelihood_backward(Lowering& op) {
  const TensorType scores = op.tensor(1);
  const Targets targets = targets_for(op, scores, 2);
  const std::int64_t count = targets.reduction == kNone ? scores.sizes[0] : 1;
  op.require(element_count(op.tensor(0).sizes) == count && element_count(op.tensor(6).sizes) == 1 &&
                 op.tensor(0).dtype == scores.dtype && op.tensor(6).dtype == scores.dtype,
             "a gradient like its loss");
  StepId gradient = op.reshape(op.step(0), {count, 1});
  if (targets.reduction == kMean)
    gradient = op.compute(scores.dtype, "$0 / $1", {gradient, op.reshape(op.step(6), {})});
  const StepId values = op.compute(scores.dtype, "$0 ? -times($1, $2) : 0",
                                   {targets.counts, gradient, targets.weights});
  const StepId result = op.compute(scores.dtype, "$0 == $1 ? $2 : 0",
                                   {op.coordinate(scores.sizes, 1), targets.classes, values});
  op.note_one_hot(result, values);
  op.give_contiguous(result);
}

const OpRule kLossRules[] = {
    {"nll_loss", kOnly, &likelihood},
    {"nll_loss_forward", kOnly, &likelihood, {}, 2},
    {"nll_loss_backward", kOnly, &likelihood_backward},
    {"cross_entropy_loss", kOnly, &cross_entropy},
};

}  // namespace

std::span<const OpRule> loss_ops() { return kLossRules; }

}  // namespace streamsan::fusion
