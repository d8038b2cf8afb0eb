#pragma once

#include <c10/core/Device.h>

namespace streamsan::ops {

// Throws unless there is such a CUDA device. Initialises CUDA.
c10::DeviceIndex checked(std::int64_t index);

}  // namespace streamsan::ops
