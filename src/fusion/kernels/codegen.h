#pragma once

#include "fusion/kernels/geometry.h"
#include "fusion/kernels/kernel_text.h"

namespace streamsan::fusion {

inline constexpr const char* kKernelName = "streamsan_fused";
// A launch takes 4 KB of parameters.
inline constexpr std::size_t kMostArguments = 512;

// A batch runs one kernel for many sets of arguments. Its one parameter has the first block of each
// of its places, and then the arguments of each.
inline constexpr std::size_t kBatchPlaces = 32;

struct KernelSource {
  LayoutClass layout;
  KernelText text;

  // Without the device library. Equal for equal classes, so it is also the kernel's key.
  [[nodiscard]] std::string code(bool is_batch = false) const;
};

KernelSource generate(const Program& program, const KernelBody& body, const Geometry& geometry);

}  // namespace streamsan::fusion
