#pragma once

// From PTX's names of types to those of C++.

#include <charconv>

#include "virtual/device/small_floats.h"
#include "virtual/executor/decode/decoder.h"

namespace streamsan::executor {

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S8 = std::int8_t;
using S16 = std::int16_t;
using S32 = std::int32_t;
using S64 = std::int64_t;
using virtual_gpu::BFloat16;
using virtual_gpu::Float16;

template <class Value>
inline constexpr U32 kBitsIn = 8 * sizeof(Value);

inline bool is_half(std::string_view type) {
  return type.starts_with("f16") || type.starts_with("bf16");
}
inline bool is_integer(std::string_view type) {
  return !is_half(type) && (type[0] == 'b' || type[0] == 'u' || type[0] == 's');
}
inline bool is_signed(std::string_view type) { return type[0] == 's'; }

inline unsigned bits_of(std::string_view type) {
  if (type.ends_with("16x2") || type == "pred") return 32;
  if (type[0] == 'e') return type.ends_with("x2") ? 16 : 8;
  unsigned bits = 0;
  type.remove_prefix(type.find_first_of("0123456789"));
  std::from_chars(type.data(), type.data() + type.size(), bits);
  return bits;
}

// Each of these calls `use` with a zero of the type.

template <unsigned kLeastBits = 16, class Use>
void with_integer(std::string_view type, Use&& use) {
  const unsigned bits = bits_of(type);
  Decoder::require(is_integer(type) && bits >= kLeastBits);
  if constexpr (kLeastBits <= 8) {
    if (bits == 8) return is_signed(type) ? use(S8{}) : use(U8{});
  }
  if constexpr (kLeastBits <= 16) {
    if (bits == 16) return is_signed(type) ? use(S16{}) : use(U16{});
  }
  if (bits == 32) return is_signed(type) ? use(S32{}) : use(U32{});
  return is_signed(type) ? use(S64{}) : use(U64{});
}

// For work whose low bits depend on neither the sign nor the higher bits.
template <class Use>
void with_word(std::string_view type, Use&& use) {
  bits_of(type) == 64 ? use(U64{}) : use(U32{});
}

template <class Use>
void with_float(std::string_view type, Use&& use) {
  Decoder::require(type == "f32" || type == "f64");
  type == "f32" ? use(float{}) : use(double{});
}

template <class Use>
void with_half(std::string_view type, Use&& use) {
  Decoder::require(is_half(type));
  type[0] == 'b' ? use(BFloat16{}) : use(Float16{});
}

}  // namespace streamsan::executor
