#pragma once

// Where a GPU's floating point differs from the host's. None of it branches, so that it vectorises.

#include <cmath>
#include <limits>

#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {

inline constexpr U32 kSignBit = 0x8000'0000;

// A GPU has one float NaN for all results. A double keeps its payload, as on the host.
template <class Float>
Float canonical(Float value) {
  if constexpr (sizeof(Float) == 8) return value;
  return std::isnan(value) ? std::bit_cast<float>(~kSignBit) : value;
}

template <class Float>
Float flushed(Float value) {
  return std::abs(value) < std::numeric_limits<Float>::min() ? std::copysign(Float{0}, value)
                                                             : value;
}

template <class Float>
Float saturated(Float value) {
  return value > 0 ? (value < 1 ? value : Float{1}) : Float{0};
}

// A number wins over a NaN, and -0 is below +0.
template <bool kIsMax, class Float>
Float extreme(Float a, Float b) {
  const auto x = to_stored(a);
  const auto y = to_stored(b);
  const auto tie = from_stored<Float>(kIsMax ? x & y : x | y);
  const bool a_wins = std::isnan(b) || (kIsMax ? a > b : a < b);
  return a == b ? tie : a_wins ? a : b;
}

// Its error is below one unit in the last place.
inline float power_of_two(float x) {
  constexpr float kRounder = 0x1.8p23F;  // a sum with this has no fraction
  const float bounded = x > -160 ? (x < 160 ? x : 160) : -160;
  const float shifted = bounded + kRounder;
  const float f = bounded - (shifted - kRounder);
  float series = 1.5252734e-5F;  // the coefficients are ln(2)^n / n!
  for (const float term :
       {1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1.0F})
    series = std::fma(series, f, term);
  // In two steps, since the whole power may be out of range.
  const S32 whole = std::bit_cast<S32>(shifted) - std::bit_cast<S32>(kRounder);
  const auto scale = [](S32 exponent) { return std::bit_cast<float>((exponent + 127) << 23); };
  const float result = series * scale(whole >> 1) * scale(whole - (whole >> 1));
  return std::isnan(x) ? x : result;
}

// An inexact result is odd, so that rounding it again to fewer bits gives what one rounding would.
// `rest` has the sign of what the value itself lacks.
template <class Wide>
float rounded_to_odd(Wide value, Wide rest = 0) {
  const auto nearest = static_cast<float>(value);
  const Wide difference = value - static_cast<Wide>(nearest);
  const Wide error = difference != 0 ? difference : rest;
  const bool is_inexact = (error > 0) | (error < 0);
  const bool is_too_large = is_inexact & ((error < 0) == (value > 0));
  return std::bit_cast<float>((std::bit_cast<U32>(nearest) - (is_too_large ? 1 : 0)) |
                              (is_inexact ? 1 : 0));
}

template <class Small>
float widened(U32 bits) {
  Small small{};
  small.bits = static_cast<decltype(small.bits)>(bits);
  return static_cast<float>(small);
}

template <class Small>
U32 narrowed(float value) {
  return Small(canonical(value)).bits;
}

// Computes both halves of each word, whether the upper one is wanted or not.
template <class Half, class Function, class... Words>
U32 on_halves(Function function, Words... words) {
  return narrowed<Half>(function(widened<Half>(words)...)) |
         narrowed<Half>(function(widened<Half>(words >> 16)...)) << 16;
}

inline Register flush_halves(Decoder& d, Register halves) {
  return d.compute(
      [](U32 both) {
        return both & ((both & 0x7c00) == 0 ? 0xffff'8000 : ~0U) &
               ((both & 0x7c00'0000) == 0 ? 0x8000'ffff : ~0U);
      },
      halves);
}

// Takes `.sat` and `.relu`, and applies them.
template <class Half>
Register clamp_halves(Decoder& d, Register halves) {
  if (d.take("sat")) {
    return d.compute([](U32 a) { return on_halves<Half>([](float x) { return saturated(x); }, a); },
                     halves);
  }
  if (!d.take("relu")) return halves;
  return d.compute(
      [](U32 a) { return on_halves<Half>([](float x) { return x <= 0 ? 0.0F : x; }, a); }, halves);
}

}  // namespace streamsan::executor
