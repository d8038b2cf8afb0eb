#include <algorithm>
#include <utility>

#include "virtual/executor/instructions/float_rules.h"
#include "virtual/executor/instructions/instruction_set.h"

namespace streamsan::executor {
namespace {

using virtual_gpu::Float8E4M3;
using virtual_gpu::Float8E5M2;

// To the width of its register, after which it counts as a value of 32 or 64 bits.
Register extended_source(Decoder& d, std::string_view type) {
  Register value;
  with_integer<8>(type, [&]<class T>(T) {
    value = d.input<T>(1);
    if constexpr (sizeof(T) < 4) value = d.compute([](T a) { return a; }, value);
  });
  return value;
}

std::string_view extended_type(std::string_view type) { return bits_of(type) >= 32 ? type : "s32"; }

void convert_integer_to_integer(Decoder& d, std::string_view to, std::string_view from) {
  const Register value = extended_source(d, from);
  const bool saturates = d.take("sat");
  with_integer<8>(to, [&]<class To>(To) {
    with_integer<32>(extended_type(from), [&]<class From>(From) {
      using Limits = std::numeric_limits<To>;
      const auto clamped = [](From a) -> To {
        return std::cmp_less(a, Limits::min())      ? Limits::min()
               : std::cmp_greater(a, Limits::max()) ? Limits::max()
                                                    : static_cast<To>(a);
      };
      d.assign(saturates ? d.compute(clamped, value)
                         : d.compute([](From a) { return static_cast<To>(a); }, value),
               0, std::is_signed_v<To>);
    });
  });
}

// A half comes as a float.
Register float_source(Decoder& d, std::string_view type, bool flushes, std::size_t operand = 1) {
  if (type == "f64") return d.input<double>(operand);
  if (type == "f16")
    return d.compute([](U32 a) { return canonical(widened<Float16>(a)); }, d.input<U32>(operand));
  Decoder::require(type == "f32" || type == "bf16");
  const Register value = type == "f32"
                             ? d.input<float>(operand)
                             : d.compute([](U32 a) { return a << 16; }, d.input<U32>(operand));
  return flushes ? d.compute([](float a) { return flushed(a); }, value) : value;
}

std::string_view type_of(Register value) { return value.is_wide ? "f64" : "f32"; }

Register rounded_to_whole(Decoder& d, Register value) {
  const std::string_view mode = d.take_any({"rni", "rzi", "rmi", "rpi"});
  with_float(type_of(value), [&]<class T>(T) {
    if (mode == "rni") value = d.compute([](T a) { return std::nearbyint(a); }, value);
    if (mode == "rzi") value = d.compute([](T a) { return std::trunc(a); }, value);
    if (mode == "rmi") value = d.compute([](T a) { return std::floor(a); }, value);
    if (mode == "rpi") value = d.compute([](T a) { return std::ceil(a); }, value);
  });
  return value;
}

template <class To, class From>
To saturating_cast(From a) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLeast = static_cast<From>(Limits::min());
  constexpr From kTooLarge = static_cast<From>((Limits::max() >> 1) + 1) * 2;
  constexpr auto kOfNan =
      static_cast<To>(sizeof(From) == 8 || sizeof(To) == 8 ? U64{1} << (kBitsIn<To> - 1) : 0);
  const bool fits = (a >= kLeast) & (a < kTooLarge);
  const auto value = static_cast<To>(fits ? a : 0);
  return fits ? value : std::isnan(a) ? kOfNan : a < 0 ? Limits::min() : Limits::max();
}

void convert_float_to_integer(Decoder& d, std::string_view to, std::string_view from) {
  d.take("sat");
  const Register value = rounded_to_whole(d, float_source(d, from, d.take("ftz")));
  with_integer<8>(to, [&]<class To>(To) {
    with_float(type_of(value), [&]<class From>(From) {
      d.assign(d.compute([](From a) { return saturating_cast<To>(a); }, value), 0,
               std::is_signed_v<To>);
    });
  });
}

// From the nearest value, it steps to a neighbour if that lies on the wrong side.
template <class Half>
U32 narrowed_towards(float value, U32 rounding) {
  const U32 nearest = narrowed<Half>(value);
  const float size = std::abs(widened<Half>(nearest));
  const bool goes_outwards = rounding == number(value < 0 ? Rounding::down : Rounding::up);
  if (goes_outwards) return nearest + (size < std::abs(value) ? 1 : 0);
  return nearest - (size > std::abs(value) ? 1 : 0);
}

// A NaN that comes from a double keeps its sign and its first bits.
template <class Half>
U32 with_payload(float nan) {
  const auto bits = std::bit_cast<U32>(nan);
  return std::is_same_v<Half, BFloat16> ? bits >> 16
                                        : (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

template <class Half>
Register to_half(Decoder& d, Register value, Rounding rounding, bool stays_finite) {
  if (value.is_wide) {
    const Register odd = d.compute([](double a) { return rounded_to_odd(a); }, value);
    return d.compute(
        [](float a, U32 half) -> U32 { return std::isnan(a) ? with_payload<Half>(a) : half; }, odd,
        to_half<Half>(d, odd, rounding, stays_finite));
  }
  value = rounding == Rounding::nearest
              ? d.compute([](float a) { return narrowed<Half>(a); }, value)
              : d.compute([](float a, U32 mode) { return narrowed_towards<Half>(a, mode); }, value,
                          d.constant<U32>(number(rounding)));
  if (!stays_finite) return value;
  return d.compute([](U32 a) { return a - (std::isinf(widened<Half>(a)) ? 1 : 0); }, value);
}

Register joined(Decoder& d, Register high, Register low, U32 bits) {
  return d.compute([](U32 a, U32 b, U32 shift) { return a << shift | b; }, high, low,
                   d.constant(bits));
}

Register from_integer(Decoder& d, std::string_view to, std::string_view from, Rounding rounding) {
  Register value = extended_source(d, from);
  with_integer<32>(extended_type(from), [&]<class From>(From) {
    if (is_half(to)) {
      using Wide = std::conditional_t<sizeof(From) == 8, long double, double>;
      value = d.compute([](From a) { return rounded_to_odd(static_cast<Wide>(a)); }, value);
      return;
    }
    with_float(to, [&]<class To>(To) {
      // When it rounds down, the host's way with unsigned numbers makes -0 of zero.
      value = d.compute([](From a) { return a == 0 ? To{0} : static_cast<To>(a); }, value);
      d.last_op().rounding = rounding;
    });
  });
  return value;
}

void convert_to_float(Decoder& d, std::string_view to, std::string_view from) {
  const Rounding rounding = d.take_rounding().value_or(Rounding::nearest);
  const bool flushes = d.take("ftz");
  Register value = is_integer(from) ? from_integer(d, to, from, rounding)
                                    : rounded_to_whole(d, float_source(d, from, flushes));
  if (is_half(to)) {
    return with_half(to, [&]<class Half>(Half) {
      const bool stays_finite = d.take("satfinite");
      value = to_half<Half>(d, value, rounding, stays_finite);
      if (to.ends_with("x2")) {
        const Register low = float_source(d, from, flushes, 2);
        value = joined(d, value, to_half<Half>(d, low, rounding, stays_finite), 16);
      }
      d.assign(clamp_halves<Half>(d, value));
    });
  }
  with_float(to, [&]<class To>(To) {
    if (to != type_of(value) || to == from) {
      with_float(type_of(value), [&]<class From>(From) {
        value = to == from ? d.compute([](To a) { return canonical(a); }, value)
                           : d.compute([](From a) { return static_cast<To>(a); }, value);
      });
      d.last_op().rounding = rounding;
    }
    if (flushes && from == "f64" && to == "f32")
      value = d.compute([](float a) { return flushed(a); }, value);
    d.assign(d.take("sat") ? d.compute([](To a) { return saturated(a); }, value) : value);
  });
}

void convert_to_tensor_float(Decoder& d) {
  d.take_required({"rna"});
  d.assign(d.compute(
      [](U32 a, bool stays_finite) {
        constexpr U32 kLastPlace = 1 << 13;
        const bool is_finite = std::isfinite(std::bit_cast<float>(a));
        const U32 rounded = (a + (is_finite ? kLastPlace / 2 : 0)) & -kLastPlace;
        return rounded -
               (stays_finite && !std::isfinite(std::bit_cast<float>(rounded)) ? kLastPlace : 0);
      },
      d.input<U32>(1), d.constant(d.take("satfinite"))));
}

template <class Byte>
void convert_pair_of_bytes(Decoder& d, std::string_view to, std::string_view from) {
  d.take_required({"rn"});
  if (to == "f16x2") {
    const auto widen = [](U32 a) {
      return narrowed<Float16>(widened<Byte>(a)) | narrowed<Float16>(widened<Byte>(a >> 8)) << 16;
    };
    return d.assign(clamp_halves<Float16>(d, d.compute_from_operands(widen)));
  }
  d.take_required({"satfinite"});
  Decoder::require(from == "f32" || from == "f16x2");
  const Register is_rectified = d.constant(d.take("relu"));
  const auto narrow = [&](U32 place) {
    const Register value =
        from == "f32" ? d.input<float>(2 - place)
                      : d.compute([](U32 a, U32 shift) { return widened<Float16>(a >> shift); },
                                  d.input<U32>(1), d.constant(16 * place));
    return d.compute([](float a, bool clamps) { return narrowed<Byte>(clamps & (a <= 0) ? 0 : a); },
                     value, is_rectified);
  };
  d.assign(joined(d, narrow(1), narrow(0), 8));
}

}  // namespace

void decode_conversion(Decoder& d) {
  const std::string_view to = d.take_type();
  const std::string_view from = d.take_type();
  if (to == "e4m3x2" || from == "e4m3x2") return convert_pair_of_bytes<Float8E4M3>(d, to, from);
  if (to == "e5m2x2" || from == "e5m2x2") return convert_pair_of_bytes<Float8E5M2>(d, to, from);
  if (to == "tf32") return convert_to_tensor_float(d);
  if (!is_integer(to)) return convert_to_float(d, to, from);
  is_integer(from) ? convert_integer_to_integer(d, to, from)
                   : convert_float_to_integer(d, to, from);
}

}  // namespace streamsan::executor
