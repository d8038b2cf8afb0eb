#pragma once

// Upper bounds of the bytes that the parts of a timeline take in the HTML page.

#include <cstdint>
#include <string_view>

namespace streamsan::thinning {

inline constexpr std::uint64_t kSliceWeight = 50;
inline constexpr std::uint64_t kArrowWeight = 18;

// As a JSON string in a script element, where a byte that is not UTF-8 becomes three.
constexpr std::uint64_t weight_of(std::string_view text) {
  std::uint64_t bytes = text.empty() ? 0 : 3;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < ' ' || byte == '<') {
      bytes += 6;
    } else if (byte == '"' || byte == '\\') {
      bytes += 2;
    } else {
      bytes += byte > '~' ? 3 : 1;
    }
  }
  return bytes;
}

}  // namespace streamsan::thinning
