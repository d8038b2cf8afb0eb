#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

void dropout(Lowering& op) {
  const TensorType input = op.tensor(0);
  const DType wide = widened(op.floating(input.dtype));
  const double rate = op.fixed_number(1);
  op.require(rate >= 0 && rate <= 1, "a rate from 0 to 1");
  const bool trains = !op.has(2) || op.is_set(2);
  if (op.name() == "dropout" && (!trains || rate == 0)) return op.give_argument(0);
  op.require(trains && rate < 1, "training, and a rate below 1");
  const double share = wide == DType::float32 ? static_cast<float>(1 - rate) : 1 - rate;
  const StepId mask =
      op.compute(DType::boolean, "$0 < $1", {op.random(input), op.number(share, wide)});
  op.give_strided(op.compute(input.dtype, "times(times($0, $T($1)), $2)",
                             {op.step(0), mask, op.number(1 / share, wide)}),
                  preserved_strides(input));
  op.give_strided(mask, preserved_strides(input));
}

void dropout_backward(Lowering& op) {
  const TensorType given = op.tensor(0);
  op.require(op.tensor(1).dtype == DType::boolean && op.tensor(1).sizes == given.sizes,
             "a mask of bools like its gradient");
  const DType dtype = op.floating(given.dtype);
  op.give_strided(op.compute(dtype, "times(times($T($1), $0), $2)",
                             {op.step(0), op.step(1), op.wide(2, dtype)}),
                  suggested_strides(given, given.sizes));
}

const OpRule kDropoutRules[] = {
    {"dropout", kOnly, &dropout, {}, 1, OpRule::Kind::random},
    {"native_dropout", kOnly, &dropout, {}, 2, OpRule::Kind::random},
    {"native_dropout_backward", kOnly, &dropout_backward},
};

}  // namespace

std::span<const OpRule> dropout_ops() { return kDropoutRules; }

}  // namespace streamsan::fusion
