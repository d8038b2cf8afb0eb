#pragma once

#include <chrono>
#include <cstdint>

namespace streamsan {

// The wall clock, which CUPTI's times are on too, and which processes share.
inline std::uint64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace streamsan
