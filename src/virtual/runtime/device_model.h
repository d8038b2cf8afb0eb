#pragma once

// What a virtual device claims to be. CUDA and NVML must tell the same story.

#include <cstdint>
#include <cstdlib>

#include "session/options.h"

namespace streamsan::virtual_gpu {

inline constexpr const char* kDeviceName = "streamsan virtual GPU";
inline constexpr std::uint64_t kDeviceBytes = std::uint64_t{80} << 30;
inline constexpr int kComputeMajor = 9;
inline constexpr int kComputeMinor = 0;

// Before CUDA_VISIBLE_DEVICES hides any.
inline unsigned installed_devices() noexcept try {
  const char* options = std::getenv(kOptionsVariable);
  return options != nullptr ? Options::parse(options).virtual_devices : 1;
} catch (const std::exception&) {
  return 1;
}

}  // namespace streamsan::virtual_gpu
