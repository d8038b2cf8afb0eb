#pragma once

// What a virtual device claims to be. CUDA and NVML must tell the same story.

#include <cstdint>
#include <cstdlib>

#include "session/options.h"

namespace streamsan::virtual_gpu {

inline constexpr const char* kDeviceName = "streamsan virtual GPU";
inline constexpr std::uint64_t kDeviceBytes = std::uint64_t{80} << 30;
// Compilers then use 8-bit floats, but neither wgmma nor tensor maps.
inline constexpr int kComputeMajor = 8;
inline constexpr int kComputeMinor = 9;
// The rest is an H100's, so that what was tuned for one fits.
inline constexpr int kMultiprocessors = 132;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr int kMaxBlockDepth = 64;
inline constexpr int kMaxResidentThreads = 2048;
inline constexpr int kMaxResidentBlocks = 32;
inline constexpr int kDefaultSharedBytes = 48 << 10;
inline constexpr int kMaxSharedBytes = 227 << 10;

// Before CUDA_VISIBLE_DEVICES hides any.
inline unsigned installed_devices() noexcept try {
  const char* options = std::getenv(kOptionsVariable);
  return options != nullptr ? Options::parse(options).virtual_devices : 1;
} catch (const std::exception&) {
  return 1;
}

}  // namespace streamsan::virtual_gpu
