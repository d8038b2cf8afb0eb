#pragma once

// Floating-point types of 8 and 16 bits, which are computed in float.

#include <algorithm>
#include <bit>
#include <cstdint>

namespace streamsan::virtual_gpu {

// An 8-bit type saturates where a 16-bit one overflows, as in CUDA.
template <class Bits, int kExponentBits, bool kHasInfinity = true>
struct SmallFloat {
  SmallFloat() = default;
  explicit SmallFloat(float value) : bits(round(std::bit_cast<std::uint32_t>(value))) {}

  explicit operator float() const {
    const std::uint32_t sign = static_cast<std::uint32_t>(bits & kSign) << (32 - kWidth);
    const std::uint32_t magnitude = bits & ~kSign;
    std::uint32_t wide = magnitude << kShift;
    if constexpr (kBias != kFloatBias) {
      const float scaled = std::bit_cast<float>(wide) * power_of_two(kFloatBias - kBias);
      const std::uint32_t special = kFloatInfinity | (kHasInfinity ? wide : 1U << 22);
      wide = magnitude > kLargest ? special : std::bit_cast<std::uint32_t>(scaled);
    }
    return std::bit_cast<float>(sign | wide);
  }

  Bits bits;

 private:
  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kFractionBits = kWidth - 1 - kExponentBits;
  static constexpr int kShift = 23 - kFractionBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr int kFloatBias = 127;
  static constexpr std::uint32_t kFloatInfinity = 0x7f80'0000;
  static constexpr std::uint32_t kSign = 1U << (kWidth - 1);
  static constexpr std::uint32_t kNan = kSign - 1;
  static constexpr std::uint32_t kLargest =
      (kHasInfinity ? kNan >> kFractionBits << kFractionBits : kNan) - 1;

  static constexpr float power_of_two(int exponent) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(exponent + kFloatBias) << 23);
  }

  // To the nearest, and a tie to the even one.
  static Bits round(std::uint32_t wide) {
    constexpr std::uint32_t kRebias = static_cast<std::uint32_t>(kFloatBias - kBias) << 23;
    const std::uint32_t magnitude = wide & 0x7fff'ffff;
    const std::uint32_t half = (1U << (kShift - 1)) - 1 + ((magnitude >> kShift) & 1);
    std::uint32_t narrow = (magnitude - kRebias + half) >> kShift;
    if constexpr (kBias != kFloatBias) {
      // In a sum with this, the float unit rounds to the type's smallest step.
      constexpr float kAnchor = power_of_two(24 - kBias - kFractionBits);
      const std::uint32_t steps =
          std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + kAnchor) -
          std::bit_cast<std::uint32_t>(kAnchor);
      narrow = magnitude < kRebias + (1U << 23) ? steps : narrow;
    }
    narrow = std::min(narrow, kLargest + (kWidth == 8 ? 0 : 1));
    return static_cast<Bits>(((wide >> (32 - kWidth)) & kSign) |
                             (magnitude > kFloatInfinity ? kNan : narrow));
  }
};

using Float16 = SmallFloat<std::uint16_t, 5>;
using BFloat16 = SmallFloat<std::uint16_t, 8>;
using Float8E4M3 = SmallFloat<std::uint8_t, 4, false>;
using Float8E5M2 = SmallFloat<std::uint8_t, 5>;

}  // namespace streamsan::virtual_gpu
