// Arithmetic on half and bfloat16, alone or in pairs. A float has bits enough that rounding a sum
// or a product twice does no harm.

#include "virtual/executor/instructions/float_rules.h"
#include "virtual/executor/instructions/instruction_set.h"

namespace streamsan::executor {
namespace {

template <class>
using Halves = U32;

// Zero for what is below the least normal half even when it is rounded to a normal half's digits.
float flushed_half(float value) {
  return std::abs(value) < 0x1.ffep-15F ? std::copysign(0.0F, value) : value;
}

template <class Half, class Function, class... Arguments>
void finish_halves(Decoder& d, LaneMap<Function, float, Arguments...> /*signature*/) {
  Decoder::require(d.instruction().operands().size() == 1 + sizeof...(Arguments));
  d.take_all({"rn", "approx"});
  const auto compute = [&]<std::size_t... kPlace>(std::index_sequence<kPlace...>) {
    if constexpr (std::is_same_v<Half, Float16>) {
      if (d.take("ftz")) {
        return d.compute(
            [](Halves<Arguments>... words) {
              return on_halves<Half>([](auto... x) { return flushed_half(Function{}(x...)); },
                                     words...);
            },
            flush_halves(d, d.input<U32>(kPlace + 1))...);
      }
    }
    return d.compute([](Halves<Arguments>... x) { return on_halves<Half>(Function{}, x...); },
                     d.input<U32>(kPlace + 1)...);
  };
  d.assign(clamp_halves<Half>(d, compute(std::index_sequence_for<Arguments...>{})));
}

template <class Half, class Function>
void map_halves(Decoder& d, Function /*function*/) {
  finish_halves<Half>(d, LaneMapOf<Function>{});
}

// The product is exact in a double, and what the sum loses can be found exactly too.
float fused_for_rounding(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  const double of_c = sum - product;
  return rounded_to_odd(sum, (product - (sum - of_c)) + (c - of_c));
}

template <bool kIsMax, class Half>
void decode_half_extreme(Decoder& d) {
  if (!d.take("NaN"))
    return map_halves<Half>(d, [](float a, float b) { return extreme<kIsMax>(a, b); });
  map_halves<Half>(
      d, [](float a, float b) { return std::isunordered(a, b) ? a + b : extreme<kIsMax>(a, b); });
}

}  // namespace

void decode_half_arithmetic(Decoder& d, std::string_view type) {
  const std::string_view family = d.family();
  with_half(type, [&]<class Half>(Half) {
    if (family == "add") return map_halves<Half>(d, [](float a, float b) { return a + b; });
    if (family == "sub") return map_halves<Half>(d, [](float a, float b) { return a - b; });
    if (family == "mul") return map_halves<Half>(d, [](float a, float b) { return a * b; });
    if (family == "fma") {
      return map_halves<Half>(
          d, [](float a, float b, float c) { return fused_for_rounding(a, b, c); });
    }
    if (family == "abs") return map_halves<Half>(d, [](float a) { return std::abs(a); });
    if (family == "neg") return map_halves<Half>(d, [](float a) { return -a; });
    if (family == "min") return decode_half_extreme<false, Half>(d);
    if (family == "max") return decode_half_extreme<true, Half>(d);
    if (family == "ex2") return map_halves<Half>(d, [](float a) { return power_of_two(a); });
    Decoder::require(family == "tanh");
    map_halves<Half>(d, [](float a) { return std::tanh(a); });
  });
}

}  // namespace streamsan::executor
