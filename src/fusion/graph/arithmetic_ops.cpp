// The ops whose results are eager's to the bit. Each rounds where eager's kernel does, and keeps a
// number from the host wide where that kernel does.

#include <cmath>

#include "fusion/graph/layout.h"
#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

using Change = Scalar::Change;

DType not_boolean(const Lowering& op, DType dtype) {
  op.require(dtype != DType::boolean, "other dtypes than bool");
  return dtype;
}

// a + alpha * b is one multiply-add in eager too.
template <std::size_t kA, std::size_t kB, bool kSubtracts>
void add(Lowering& op) {
  const DType dtype = op.common({0, 1});
  if (kSubtracts) {
    not_boolean(op, op.common({0}));
    not_boolean(op, op.common({1}));
  }
  op.default_to(2, std::int64_t{1});
  op.require(
      dtype == DType::boolean ? !is_floating(op.common({2})) : op.common({2}) != DType::boolean,
      "an alpha of its operands' kind");
  const StepId alpha = op.wide(2, dtype, kSubtracts ? Change::negate : Change::none);
  const char* code = is_floating(dtype) ? "fma($2, $1, $0)" : "plus($0, times($2, $1))";
  op.give(op.compute(dtype, code, {op.wide(kA, dtype), op.wide(kB, dtype), alpha}), {kA, kB});
}

void multiply(Lowering& op) {
  const DType dtype = op.common({0, 1});
  op.give(op.compute(dtype, "times($0, $1)", {op.wide(0, dtype), op.wide(1, dtype)}), {0, 1});
}

void binary(Lowering& op, DType dtype, std::string_view code) {
  op.give(op.compute(dtype, code, {op.as(0, dtype), op.as(1, dtype)}), {0, 1});
}

void floor_divide(Lowering& op) {
  const DType dtype = not_boolean(op, op.common({0, 1}));
  if (!is_floating(dtype)) return binary(op, dtype, "floor_divide($0, $1)");
  const DType wide = widened(dtype);
  const StepId a = op.as(0, dtype);
  const StepId b = op.wide(1, dtype);
  const auto over_b = [&](StepId step) {
    return op.compute(wide, op.is_tensor(1) ? "$0 / $1" : "$0 * (1 / $1)", {step, b});
  };
  const StepId rest = op.compute(wide, "fmod($0, $1)", {a, b});
  const StepId quotient = op.compute(wide, "$1 != 0 && ($2 < 0) != ($1 < 0) ? $0 - 1 : $0",
                                     {over_b(op.compute(wide, "$0 - $1", {a, rest})), rest, b});
  const StepId whole = op.compute(dtype, "floor($0)", {quotient});
  op.give(
      op.compute(dtype,
                 "$3 == 0 ? $2 : $0 == 0 ? copysign($T(0), $2) : $0 - $1 > $T(0.5) ? $1 + 1 : $1",
                 {quotient, whole, over_b(a), b}),
      {0, 1});
}

void divide(Lowering& op) {
  if (op.has(2) && op.fixed(2) == Constant("floor")) return floor_divide(op);
  const bool truncates = op.has(2);
  op.require(!truncates || op.fixed(2) == Constant("trunc"), "a rounding mode of floor or trunc");
  const DType dtype = truncates ? not_boolean(op, op.common({0, 1})) : op.common_floating({0, 1});
  if (!is_floating(dtype)) return binary(op, dtype, "$0 / $1");
  const StepId a = op.as(0, dtype);
  StepId result = 0;
  if (op.is_tensor(1)) {
    result = op.compute(dtype, "$0 / $1", {a, op.as(1, dtype)});
    if (truncates) result = op.compute(dtype, "trunc($0)", {result});
  } else if (truncates) {
    result = op.compute(dtype, "trunc($0 * (1 / $1))", {a, op.wide(1, dtype)});
  } else {
    result = op.compute(dtype, "times($0, $1)", {a, op.wide(1, dtype, Change::invert)});
  }
  op.give(result, {0, 1});
}

void numeric(Lowering& op) { binary(op, not_boolean(op, op.common({0, 1})), op.code()); }

void extreme(Lowering& op) { binary(op, op.common({0, 1}), op.code()); }

void bitwise(Lowering& op) {
  op.require(!is_floating(op.common({0, 1})), "integers or bools");
  extreme(op);
}

void compare(Lowering& op) {
  const DType dtype = op.common({0, 1});
  op.give(op.compute(DType::boolean, op.code(), {op.as(0, dtype), op.as(1, dtype)}), {0, 1});
}

void logical(Lowering& op) {
  op.require(op.is_tensor(0) && op.is_tensor(1), "two CUDA tensors");
  compare(op);
}

void unary(Lowering& op, DType result, std::string_view code) {
  op.give(op.compute(result, code, {op.as(0, op.tensor(0).dtype)}), {0});
}

void same_dtype(Lowering& op) { unary(op, not_boolean(op, op.tensor(0).dtype), op.code()); }

void rounding(Lowering& op) {
  const DType dtype = not_boolean(op, op.tensor(0).dtype);
  unary(op, dtype, is_floating(dtype) ? op.code() : "$0");
}

void predicate(Lowering& op) { unary(op, DType::boolean, op.code()); }

void invert_bits(Lowering& op) {
  const DType dtype = op.tensor(0).dtype;
  op.require(!is_floating(dtype), "integers or bools");
  unary(op, dtype, dtype == DType::boolean ? "!$0" : "~$0");
}

void power_of_number(Lowering& op, DType dtype, double exponent) {
  const StepId x = op.as(0, dtype);
  const auto give = [&](std::string_view code, std::vector<StepId> operands) {
    op.give(op.compute(dtype, code, std::move(operands)), {0});
  };
  const auto square = [&] { return op.compute(dtype, "times($0, $0)", {x}); };
  if (exponent == 0 || exponent == 1) return give(exponent == 0 ? "1" : "$0", {x});
  if (exponent == 2) return give("times($0, $0)", {x});
  if (exponent == 3) return give("times($0, $1)", {square(), x});
  op.require(is_floating(dtype), "floats, or exponents from 0 to 3");
  if (exponent == -2) return give("1 / $0", {square()});
  if (exponent == -1) return give("1 / $0", {x});
  if (std::abs(exponent) == 0.5) return give(exponent > 0 ? "sqrt($0)" : "rsqrt($0)", {x});
  give("pow($0, $1)", {x, op.as(1, dtype)});
}

void power(Lowering& op) {
  const DType dtype = not_boolean(op, op.common({0, 1}));
  if (!op.is_tensor(1)) return power_of_number(op, dtype, op.fixed_number(1));
  op.require(is_floating(dtype), "floats, or exponents from 0 to 3");
  const StepId result = op.compute(dtype, "pow($0, $1)", {op.as(0, dtype), op.as(1, dtype)});
  op.is_number(0) ? op.give_contiguous(result) : op.give(result, {0, 1});
}

void square(Lowering& op) {
  op.default_to(1, std::int64_t{2});
  power(op);
}

void where(Lowering& op) {
  op.require(op.tensor(0).dtype == DType::boolean, "a condition of bools");
  const DType dtype = op.common({1, 2});
  op.give(op.compute(dtype, "$0 ? $1 : $2",
                     {op.as(0, DType::boolean), op.as(1, dtype), op.as(2, dtype)}),
          {0, 1, 2});
}

void masked_fill(Lowering& op) {
  op.require(op.tensor(1).dtype == DType::boolean, "a mask of bools");
  const DType dtype = op.tensor(0).dtype;
  const StepId result = op.compute(dtype, "$1 ? $2 : $0",
                                   {op.as(0, dtype), op.as(1, DType::boolean), op.as(2, dtype)});
  op.give_contiguous(result);
}

// A place past the arguments stands for a bound that the op lacks.
template <std::size_t kLow, std::size_t kHigh>
void clamp(Lowering& op) {
  op.require(op.has(kLow) || op.has(kHigh), "a bound");
  op.require(op.is_tensor(0), "a CUDA tensor to bound");
  const DType dtype = not_boolean(op, op.common({0, kLow, kHigh}));
  StepId result = op.as(0, dtype);
  for (const auto& [place, code] :
       {std::pair(kLow, "maximum($0, $1)"), std::pair(kHigh, "minimum($0, $1)")}) {
    op.require(op.is_tensor(place) || op.is_number(place), "bounds on its own device");
    if (op.has(place)) result = op.compute(dtype, code, {result, op.wide(place, dtype)});
  }
  op.is_tensor(kLow) || op.is_tensor(kHigh) ? op.give(result, {0, kLow, kHigh})
                                            : op.give(result, {0});
}

// As c10::MemoryFormat numbers them.
enum Format : std::int64_t { kContiguous, kPreserve, kChannelsLast, kChannelsLast3d };

Sizes strides_in_format(Lowering& op, std::size_t place) {
  const TensorType source = op.tensor(0);
  const std::int64_t format = op.has(place) ? op.fixed_integer(place) : kPreserve;
  if (format == kPreserve) return preserved_strides(source);
  if (format == kContiguous) return contiguous_strides(source.sizes);
  op.require((format == kChannelsLast && source.sizes.size() == 4) ||
                 (format == kChannelsLast3d && source.sizes.size() == 5),
             "a memory format for its number of dimensions");
  return channels_last_strides(source.sizes);
}

void copy_as(Lowering& op, DType dtype, std::size_t format_place) {
  op.give_strided(op.compute(dtype, "$0", {op.step(0)}), strides_in_format(op, format_place));
}

void clone(Lowering& op) { copy_as(op, op.tensor(0).dtype, 1); }

void contiguous(Lowering& op) {
  op.default_to(1, std::int64_t{kContiguous});
  op.require(op.fixed_integer(1) == kContiguous, "the contiguous format");
  is_contiguous(op.tensor(0)) ? op.give_argument(0) : clone(op);
}

// A front end leaves out a device that is the tensor's own.
void to_copy(Lowering& op) {
  op.require((!op.has(2) || op.fixed_number(2) == 0) && !op.has(3) &&
                 (!op.has(4) || op.fixed_number(4) == 0),
             "a change of dtype alone");
  copy_as(op, op.has(1) ? op.fixed_dtype(1) : op.tensor(0).dtype, 6);
}

void to(Lowering& op) {
  op.require(!op.has(4), "no memory format");
  const DType dtype = op.is_tensor(1) ? op.tensor(1).dtype : op.fixed_dtype(1);
  const bool copies = dtype != op.tensor(0).dtype || (op.has(3) && op.fixed_number(3) != 0);
  copies ? copy_as(op, dtype, 4) : op.give_argument(0);
}

constexpr std::string_view kBoth = "Tensor Scalar";

const OpRule kArithmeticRules[] = {
    {"add", kBoth, &add<0, 1, false>},
    {"sub", kBoth, &add<0, 1, true>},
    {"rsub", kBoth, &add<1, 0, true>},
    {"mul", kBoth, &multiply},
    {"div", "Tensor Scalar Tensor_mode Scalar_mode", &divide},
    {"floor_divide", "default Scalar", &floor_divide},
    {"remainder", kBoth, &numeric, "remainder_of($0, $1)"},
    {"fmod", kBoth, &numeric, "modulo($0, $1)"},
    {"pow", "Tensor_Tensor Tensor_Scalar Scalar", &power},
    {"square", kOnly, &square},
    {"maximum", kOnly, &extreme, "maximum($0, $1)"},
    {"minimum", kOnly, &extreme, "minimum($0, $1)"},
    {"neg", kOnly, &same_dtype, "-$0"},
    {"abs", kOnly, &same_dtype, "abs($0)"},
    {"sign", kOnly, &same_dtype, "(0 < $0) - ($0 < 0)"},
    {"sgn", kOnly, &same_dtype, "(0 < $0) - ($0 < 0)"},
    {"relu", kOnly, &same_dtype, "maximum($0, $T(0))"},
    {"floor", kOnly, &rounding, "floor($0)"},
    {"ceil", kOnly, &rounding, "ceil($0)"},
    {"trunc", kOnly, &rounding, "trunc($0)"},
    {"round", kOnly, &rounding, "rint($0)"},
    {"eq", kBoth, &compare, "$0 == $1"},
    {"ne", kBoth, &compare, "$0 != $1"},
    {"lt", kBoth, &compare, "$0 < $1"},
    {"le", kBoth, &compare, "$0 <= $1"},
    {"gt", kBoth, &compare, "$0 > $1"},
    {"ge", kBoth, &compare, "$0 >= $1"},
    {"logical_and", kOnly, &logical, "$0 && $1"},
    {"logical_or", kOnly, &logical, "$0 || $1"},
    {"logical_xor", kOnly, &logical, "!$0 != !$1"},
    {"logical_not", kOnly, &predicate, "!$0"},
    {"bitwise_and", kBoth, &bitwise, "$0 & $1"},
    {"bitwise_or", kBoth, &bitwise, "$0 | $1"},
    {"bitwise_xor", kBoth, &bitwise, "$0 ^ $1"},
    {"__and__", kBoth, &bitwise, "$0 & $1"},
    {"__or__", kBoth, &bitwise, "$0 | $1"},
    {"bitwise_not", kOnly, &invert_bits},
    {"where", "self ScalarSelf ScalarOther Scalar", &where},
    {"masked_fill", "Scalar", &masked_fill},
    {"clamp", "default Tensor", &clamp<1, 2>},
    {"clamp_min", "default Tensor", &clamp<1, 2>},
    {"clamp_max", "default Tensor", &clamp<2, 1>},
    {"clone", kOnly, &clone},
    {"contiguous", kOnly, &contiguous},
    {"_to_copy", kOnly, &to_copy},
    {"to", "dtype", &to},
    {"type_as", kOnly, &to},
};

}  // namespace

std::span<const OpRule> arithmetic_ops() { return kArithmeticRules; }

}  // namespace streamsan::fusion
