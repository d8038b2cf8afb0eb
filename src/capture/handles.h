#pragma once

#include "events/events.h"

namespace streamsan {

// The driver's name for a stream, event or graph. It may be reused once that is destroyed.
using Handle = std::uintptr_t;

inline constexpr Handle kLegacyStream = 1;  // as is 0
inline constexpr Handle kPerThreadStream = 2;

struct StreamHandle {
  Handle handle = 0;
  DeviceIndex device = 0;  // the current one, which decides what a default stream means

  bool operator==(const StreamHandle&) const = default;
};

}  // namespace streamsan
