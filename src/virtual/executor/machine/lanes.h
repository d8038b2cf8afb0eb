#pragma once

// How registers hold values. Types of up to 32 bits share one width, and the bits above a value's
// own mean nothing. A predicate is all ones or zero.

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "virtual/executor/machine/program.h"

namespace streamsan::executor {

inline constexpr unsigned kLanes = 32;

using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <class Value>
using Lanes = std::array<Value, kLanes>;

template <class Value>
using Stored = std::conditional_t<sizeof(Value) == 8, std::uint64_t, std::uint32_t>;

template <class Value>
Value from_stored(Stored<Value> bits) {
  if constexpr (std::is_floating_point_v<Value>) {
    return std::bit_cast<Value>(bits);
  } else {
    return static_cast<Value>(bits);
  }
}

template <class Value>
Stored<Value> to_stored(Value value) {
  if constexpr (std::is_floating_point_v<Value>) {
    return std::bit_cast<Stored<Value>>(value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    return value ? ~0U : 0U;
  } else {
    return static_cast<Stored<Value>>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

inline constexpr Lanes<LaneMask> kLaneBits = [] {
  Lanes<LaneMask> bits{};
  for (unsigned lane = 0; lane < kLanes; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

inline LaneMask mask_of(const Lanes<std::uint32_t>& predicate) {
  LaneMask mask = 0;
#pragma GCC unroll 4  // fully unrolled, it would not be vectorised
  for (unsigned lane = 0; lane < kLanes; ++lane) mask |= predicate[lane] & kLaneBits[lane];
  return mask;
}

template <class Visit>
void for_each_lane(LaneMask mask, Visit&& visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

#if defined(__x86_64__)
template <Handler kHandler>
__attribute__((target("avx2,fma,bmi,bmi2,popcnt"), flatten)) void with_avx2(Warp& warp,
                                                                            const Op& op) {
  kHandler(warp, op);
}
#endif

// The handler, compiled for the widest vectors that this machine has.
template <Handler kHandler>
Handler vectorised() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return &with_avx2<kHandler>;
  }
#endif
  return kHandler;
}

}  // namespace streamsan::executor
