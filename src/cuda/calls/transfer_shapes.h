#pragma once

// The bytes of the driver's copies and memsets, for calls and graph nodes alike.

#include <tuple>

#include "cuda/calls/driver_declarations.h"
#include "events/footprint.h"

namespace streamsan::cuda {

inline Address address(CUdeviceptr pointer) { return pointer; }
inline Address address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

inline Footprint box(Address begin, std::uint64_t width, Footprint::Dimension rows = {1, 0},
                     Footprint::Dimension layers = {1, 0}) {
  std::array dimensions{rows, layers};
  return Footprint::strided(begin, width, dimensions).value_or(Footprint{});
}

// One side of a 2D or 3D copy. A CUDA array has no address, and so no footprint.
struct CopySide {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x, y, pitch;
  std::size_t z = 0, height = 0;

  [[nodiscard]] Footprint footprint(std::size_t width, std::size_t rows, std::size_t layers) const {
    if (type == CU_MEMORYTYPE_ARRAY) return {};
    const Address base = type == CU_MEMORYTYPE_HOST ? address(host) : device;
    return box(base + (z * height + y) * pitch + x, width, {rows, pitch}, {layers, height * pitch});
  }
};

struct CopiedBytes {
  Footprint to;
  Footprint from;
};

// For a CUDA_MEMCPY2D or a CUDA_MEMCPY3D.
CopiedBytes bytes_of_copy(const auto& c) {
  CopySide to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstXInBytes, c.dstY, c.dstPitch};
  CopySide from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcXInBytes, c.srcY, c.srcPitch};
  std::size_t layers = 1;
  if constexpr (requires { c.Depth; }) {
    std::tie(to.z, to.height, from.z, from.height) =
        std::tie(c.dstZ, c.dstHeight, c.srcZ, c.srcHeight);
    layers = c.Depth;
  }
  return {to.footprint(c.WidthInBytes, c.Height, layers),
          from.footprint(c.WidthInBytes, c.Height, layers)};
}

}  // namespace streamsan::cuda
