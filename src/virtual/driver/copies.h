#pragma once

#include "virtual/driver/results.h"

namespace streamsan::virtual_gpu {

// For a CUDA_MEMCPY2D or a CUDA_MEMCPY3D. An array's side keeps a mark, and is refused later.
cudaMemcpy3DParms runtimes_copy(const auto& c) {
  const auto memory = [](CUmemorytype type, const void* host, CUdeviceptr device) {
    return type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : pointer_to(device);
  };
  const auto array = [](CUmemorytype type, CUarray handle) {
    return type == CU_MEMORYTYPE_ARRAY ? reinterpret_cast<cudaArray_t>(handle) : nullptr;
  };
  cudaMemcpy3DParms p{array(c.srcMemoryType, c.srcArray),
                      {c.srcXInBytes, c.srcY, 0},
                      {memory(c.srcMemoryType, c.srcHost, c.srcDevice), c.srcPitch},
                      array(c.dstMemoryType, c.dstArray),
                      {c.dstXInBytes, c.dstY, 0},
                      {memory(c.dstMemoryType, c.dstHost, c.dstDevice), c.dstPitch},
                      {c.WidthInBytes, c.Height, 1}};
  if constexpr (requires { c.Depth; }) {
    p.srcPos.z = c.srcZ;
    p.dstPos.z = c.dstZ;
    p.srcPtr.ysize = c.srcHeight;
    p.dstPtr.ysize = c.dstHeight;
    p.extent.depth = c.Depth;
  }
  return p;
}

}  // namespace streamsan::virtual_gpu
