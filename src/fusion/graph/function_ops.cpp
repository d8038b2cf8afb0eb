// Library functions, activations and their backward ops. Most are one expression in the wide type.

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

void function(Lowering& op) {
  const DType dtype = op.common_floating({0});
  op.give(op.compute(dtype, op.code(), {op.as(0, dtype)}), {0});
}

// The first `tensors` arguments are floats, and the others numbers. `reversed` is for the backward
// ops whose layout follows the saved tensor first.
void formula(Lowering& op, std::string_view code, std::size_t tensors, std::size_t arguments,
             bool reversed = false) {
  const DType dtype = tensors == 1 ? op.common({0}) : op.common({0, 1});
  op.require(is_floating(dtype) && op.is_tensor(0) && op.is_tensor(tensors - 1),
             "floating CUDA tensors");
  std::vector<StepId> operands;
  for (std::size_t place = 0; place < arguments; ++place) operands.push_back(op.wide(place, dtype));
  const StepId result = op.compute(dtype, code, std::move(operands));
  tensors == 1 ? op.give(result, {0})
  : reversed   ? op.give(result, {1, 0})
               : op.give(result, {0, 1});
}

template <std::size_t kTensors, std::size_t kArguments = kTensors, bool kReversed = false>
void activation(Lowering& op) {
  formula(op, op.code(), kTensors, kArguments, kReversed);
}

void with_defaults(Lowering& op, std::initializer_list<double> defaults) {
  std::size_t place = 1;
  for (const double value : defaults) op.default_to(place++, value);
  formula(op, op.code(), 1, place);
}

template <std::size_t kTensors>
void gelu(Lowering& op) {
  op.default_to(kTensors, "none");
  const bool is_tanh = op.fixed(kTensors) == Constant("tanh");
  op.require(is_tanh || op.fixed(kTensors) == Constant("none"), "an approximation of none or tanh");
  const std::string function = is_tanh ? "gelu_tanh" : "gelu_erf";
  formula(op, kTensors == 1 ? function + "($0)" : "times($0, " + function + "_slope($1))", kTensors,
          kTensors);
}

// These two round after each operation in eager.
void sigmoid_backward(Lowering& op) {
  const DType dtype = op.common({0, 1});
  op.require(is_floating(dtype), "floats");
  const StepId y = op.as(1, dtype);
  const StepId part = op.compute(dtype, "times($0, $1)",
                                 {op.as(0, dtype), op.compute(dtype, "plus($T(1), -$0)", {y})});
  op.give(op.compute(dtype, "times($0, $1)", {part, y}), {0, 1});
}

void tanh_backward(Lowering& op) {
  const DType dtype = op.common({0, 1});
  op.require(is_floating(dtype), "floats");
  const StepId y = op.as(1, dtype);
  const StepId slope = is_half(dtype)
                           ? op.compute(dtype, "1 - $0", {op.compute(dtype, "$0 * $0", {y})})
                           : op.compute(dtype, "fma(-$0, $0, $T(1))", {y});
  op.give(op.compute(dtype, "times($0, $1)", {op.as(0, dtype), slope}), {0, 1});
}

void threshold_backward(Lowering& op) {
  const DType dtype = op.common({0, 1});
  op.require(dtype != DType::boolean, "other dtypes than bool");
  op.give(op.compute(dtype, "$1 <= $2 ? $T(0) : $0",
                     {op.as(0, dtype), op.as(1, dtype), op.as(2, dtype)}),
          {1, 0});
}

void leaky_relu_backward(Lowering& op) {
  op.require(op.fixed_number(3) == 0 || op.fixed_number(2) >= 0, "a slope that is not negative");
  formula(op, "$1 > 0 ? $0 : times($0, $2)", 2, 3, true);
}

void elu_backward(Lowering& op) {
  const DType dtype = op.common({0, 5});
  op.require(is_floating(dtype) && (op.fixed_number(4) == 0 || op.fixed_number(1) >= 0),
             "floats, and an alpha that is not negative");
  const char* code = op.fixed_number(4) != 0
                         ? "$4 <= 0 ? times($0 * $3, $4 + times($1, $2)) : times($0, $2)"
                         : "$4 <= 0 ? times($0 * $3 * ($1 * $2), exp($4 * $3)) : times($0, $2)";
  op.give(op.compute(dtype, code,
                     {op.as(0, dtype), op.wide(1, dtype), op.wide(2, dtype), op.wide(3, dtype),
                      op.as(5, dtype)}),
          {0, 5});
}

const OpRule kFunctionRules[] = {
    {"reciprocal", kOnly, &function, "1 / $0"},
    {"sqrt", kOnly, &function, "sqrt($0)"},
    {"rsqrt", kOnly, &function, "rsqrt($0)"},
    {"exp", kOnly, &function, "exp($0)"},
    {"expm1", kOnly, &function, "expm1($0)"},
    {"log", kOnly, &function, "log($0)"},
    {"log1p", kOnly, &function, "log1p($0)"},
    {"log2", kOnly, &function, "log2($0)"},
    {"sin", kOnly, &function, "sin($0)"},
    {"cos", kOnly, &function, "cos($0)"},
    {"tanh", kOnly, &function, "tanh($0)"},
    {"erf", kOnly, &function, "erf($0)"},
    {"sigmoid", kOnly, &function, "sigmoid($0)"},
    {"gelu", kOnly, &gelu<1>},
    {"silu", kOnly, &activation<1>, "$0 / (1 + exp(-$0))"},
    {"mish", kOnly, &activation<1>, "times($0, tanh(log1p(exp($0))))"},
    {"hardsigmoid", kOnly, &activation<1>, "times(relu6($0 + 3), $T(1.0f / 6))"},
    {"hardswish", kOnly, &activation<1>, "times($0 * relu6($0 + 3), $T(1.0f / 6))"},
    {"relu6", kOnly, &activation<1>, "relu6($0)"},
    {"hardtanh", kOnly, [](Lowering& op) { with_defaults(op, {-1, 1}); },
     "minimum(maximum($0, $1), $2)"},
    {"leaky_relu", kOnly, [](Lowering& op) { with_defaults(op, {0.01}); },
     "$0 > 0 ? $0 : times($0, $1)"},
    {"elu", kOnly, [](Lowering& op) { with_defaults(op, {1, 1, 1}); },
     "$0 > 0 ? times($0, $2) : times(expm1($0 * $3), $1 * $2)"},
    {"softplus", kOnly, [](Lowering& op) { with_defaults(op, {1, 20}); },
     "$0 * $1 > $2 ? $0 : log1p(exp($0 * $1)) / $1"},
    {"sigmoid_backward", kOnly, &sigmoid_backward},
    {"tanh_backward", kOnly, &tanh_backward},
    {"threshold_backward", kOnly, &threshold_backward},
    {"gelu_backward", kOnly, &gelu<2>},
    {"silu_backward", kOnly, &activation<2>, "times($0 * sigmoid($1), 1 + $1 * (1 - sigmoid($1)))"},
    {"mish_backward", kOnly, &activation<2>, "times($0, mish_slope($1))"},
    {"hardsigmoid_backward", kOnly, &activation<2>,
     "$1 > -3 && $1 < 3 ? times($0, $T(1.0f / 6)) : $T(0)"},
    {"hardswish_backward", kOnly, &activation<2>,
     "$1 <= -3 ? $T(0) : $1 < 3 ? times($0, $1 / 3 + $T(0.5)) : $0"},
    {"hardtanh_backward", kOnly, &activation<2, 4>, "$1 <= $2 || $1 >= $3 ? $T(0) : $0"},
    {"leaky_relu_backward", kOnly, &leaky_relu_backward},
    {"elu_backward", kOnly, &elu_backward},
    {"softplus_backward", kOnly, &activation<2, 4>,
     "$1 * $2 > $3 ? $0 : $0 * exp($1 * $2) / (exp($1 * $2) + 1)"},
};

}  // namespace

std::span<const OpRule> function_ops() { return kFunctionRules; }

}  // namespace streamsan::fusion
