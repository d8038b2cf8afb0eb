#pragma once

#include <chrono>
#include <cstdint>

namespace streamsan {

// The wall clock, which CUPTI's times are on too, and which processes share.
inline std::uint64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// A clock that never goes back, which the machine's processes share too.
inline std::uint64_t steady_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace streamsan
