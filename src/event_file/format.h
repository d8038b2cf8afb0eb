#pragma once

// The layout of a recording, as docs/recording-format.md describes it.

#include <cstdint>
#include <string>
#include <string_view>

namespace streamsan::format {

inline constexpr std::string_view kMagic = "STRMSAN\n";
inline constexpr std::uint32_t kVersion = 3;
inline constexpr std::uint32_t kFirstVersionWithSyncs = 2;
inline constexpr std::size_t kWordBytes = 4;
inline constexpr std::size_t kBlockHeaderBytes = 3 * kWordBytes;
inline constexpr std::size_t kMaxBlockBytes = 16 << 20;

// Tells a damaged length from a file that merely ends early.
constexpr std::uint32_t header_check(std::uint32_t stored_bytes, std::uint32_t raw_bytes) {
  return (stored_bytes * 0x9e3779b1U) ^ raw_bytes ^ 0x5354524dU;
}

inline void append_word(std::string& bytes, std::uint32_t word) {
  for (std::size_t i = 0; i < kWordBytes; ++i) bytes += static_cast<char>(word >> (8 * i));
}

inline std::uint32_t word_at(std::string_view bytes, std::size_t index) {
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < kWordBytes; ++i) {
    word |= std::uint32_t{static_cast<unsigned char>(bytes[index * kWordBytes + i])} << (8 * i);
  }
  return word;
}

}  // namespace streamsan::format
