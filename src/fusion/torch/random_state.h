#pragma once

#include <c10/core/Device.h>

#include "fusion/graph/program.h"

namespace streamsan::fusion {

// The arguments of the device library's Philox.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  std::uint64_t graph_offset = 0;
  std::uint64_t threads = 1;
};

// Advances the device's default generator as eager's dropout does, also during a capture.
RandomState reserve(const Draw& draw, c10::DeviceIndex device);

}  // namespace streamsan::fusion
