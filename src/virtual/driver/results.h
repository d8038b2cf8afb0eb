#pragma once

// The driver's calls are served by the runtime's. Both have the same numbers for errors, and the
// same types for streams, events and graphs.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {

// The driver's errors are not kept for cudaGetLastError.
inline CUresult as_drivers(cudaError_t error) {
  if (error != cudaSuccess) cudaGetLastError();
  return static_cast<CUresult>(error);
}

inline void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// For a value that is only looked at on the other side, where it has the same layout.
template <class Runtimes, class Drivers>
Runtimes* as_runtimes(Drivers* value) {
  static_assert(sizeof(Runtimes) == sizeof(Drivers));
  return reinterpret_cast<Runtimes*>(value);
}

}  // namespace streamsan::virtual_gpu
