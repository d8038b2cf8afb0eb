#pragma once

#include "fusion/kernels/geometry.h"

namespace streamsan::fusion {

inline constexpr const char* kKernelName = "streamsan_fused";

// The CUDA source of the kernel, without the device library. Equal for equal classes, so it is also
// the kernel's key. It takes the ports' pointers, the scalar steps' values, and then these numbers.
std::string generate(const KernelBody& body, const LayoutClass& layout);
std::vector<std::uint64_t> index_arguments(const Geometry& geometry);

}  // namespace streamsan::fusion
