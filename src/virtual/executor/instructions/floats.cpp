// Arithmetic on float and double. The approximate instructions are more precise here than on a GPU.

#include "virtual/executor/instructions/float_rules.h"
#include "virtual/executor/instructions/instruction_set.h"

namespace streamsan::executor {
namespace {

// Twice the result of a reciprocal, a product or quotient, and a fused product and sum.
template <class Function, class T>
T twice(T a) {
  return Function{}(a / 2);
}
template <class Function, class T, class... Addend>
T twice(T a, T b, Addend... c) {
  return Function{}(2 * a, b, (2 * c)...);
}

// A GPU also flushes a result that the host rounds up to the least normal number only because
// subnormal numbers have fewer digits.
template <bool kIsProduct, class Function, class T, class... Arguments>
T flushed_result(Arguments... x) {
  const T result = Function{}(x...);
  if constexpr (kIsProduct) {
    const bool is_tiny = std::abs(twice<Function>(x...)) < 2 * std::numeric_limits<T>::min();
    return is_tiny ? std::copysign(T{0}, result) : flushed(result);
  }
  return flushed(result);
}

// Takes the qualifiers that most of them share.
template <bool kIsProduct, class Function, class T, class... Arguments>
void finish_float(Decoder& d, LaneMap<Function, T, Arguments...> /*signature*/) {
  Decoder::require(d.instruction().operands().size() == 1 + sizeof...(Arguments));
  Register result =
      d.take("ftz")
          ? d.compute_from_operands([](Arguments... x) {
              return canonical(flushed_result<kIsProduct, Function, T>(flushed(x)...));
            })
          : d.compute_from_operands([](Arguments... x) { return canonical(Function{}(x...)); });
  d.last_op().rounding = d.take_rounding().value_or(Rounding::nearest);
  if (d.take("sat")) result = d.compute([](T x) { return saturated(x); }, result);
  d.assign(result);
}

template <class Function>
void map_float(Decoder& d, Function /*function*/) {
  finish_float<false>(d, LaneMapOf<Function>{});
}

template <class Function>
void map_product(Decoder& d, Function /*function*/) {
  finish_float<true>(d, LaneMapOf<Function>{});
}

template <bool kIsMax, class T>
void decode_extreme(Decoder& d) {
  if (!d.take("NaN")) return map_float(d, [](T a, T b) { return extreme<kIsMax>(a, b); });
  map_float(d, [](T a, T b) { return std::isunordered(a, b) ? a + b : extreme<kIsMax>(a, b); });
}

void decode_approximation(Decoder& d) {
  const std::string_view family = d.family();
  if (family == "ex2") return map_float(d, [](float a) { return power_of_two(a); });
  if (family == "lg2") return map_float(d, [](float a) { return std::log2(a); });
  if (family == "sin") return map_float(d, [](float a) { return std::sin(a); });
  if (family == "cos") return map_float(d, [](float a) { return std::cos(a); });
  if (family == "tanh") return map_float(d, [](float a) { return std::tanh(a); });
  Decoder::require(family == "div");
  // It multiplies by a reciprocal, which is zero for the largest divisors.
  map_float(d,
            [](float a, float b) { return std::abs(b) > 0x1p126F ? a * flushed(1 / b) : a / b; });
}

}  // namespace

void decode_float_arithmetic(Decoder& d, std::string_view type) {
  const std::string_view family = d.family();
  const bool is_approximate = d.take("approx");
  if (is_approximate && type == "f64" && d.instruction().has({"ftz"})) {
    // These look at the upper half of their operand alone.
    static constexpr auto kUpper = [](double a) {
      return std::bit_cast<double>(std::bit_cast<U64>(a) >> 32 << 32);
    };
    if (family == "rcp") return map_float(d, [](double a) { return 1 / kUpper(a); });
    Decoder::require(family == "rsqrt");
    return map_float(d, [](double a) { return 1 / std::sqrt(kUpper(a)); });
  }
  with_float(type, [&]<class T>(T) {
    if (family == "add") return map_float(d, [](T a, T b) { return a + b; });
    if (family == "sub") return map_float(d, [](T a, T b) { return a - b; });
    if (family == "mul") return map_product(d, [](T a, T b) { return a * b; });
    if (family == "fma" || family == "mad")
      return map_product(d, [](T a, T b, T c) { return std::fma(a, b, c); });
    if (family == "abs") return map_float(d, [](T a) { return std::abs(a); });
    if (family == "neg") return map_float(d, [](T a) { return -a; });
    if (family == "min") return decode_extreme<false, T>(d);
    if (family == "max") return decode_extreme<true, T>(d);
    if (family == "copysign") return d.map([](T a, T b) { return std::copysign(b, a); });
    if (family == "rcp") return map_product(d, [](T a) { return 1 / a; });
    if (family == "sqrt") return map_float(d, [](T a) { return std::sqrt(a); });
    if (family == "rsqrt") return map_float(d, [](T a) { return 1 / std::sqrt(a); });
    if (is_approximate && type == "f32") return decode_approximation(d);
    Decoder::require(family == "div");
    d.take("full");
    map_product(d, [](T a, T b) { return a / b; });
  });
}

}  // namespace streamsan::executor
