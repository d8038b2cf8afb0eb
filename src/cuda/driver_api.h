#pragma once

#include <cuda.h>

#include "cuda/shared_library.h"

namespace streamsan::cuda {

// The few driver functions that the observer calls itself. None of them is observed.
struct DriverApi {
  SharedLibrary library{"libcuda.so.1"};

#define STREAMSAN_DRIVER_FUNCTION(name) \
  decltype(::name)* name = library.require<decltype(::name)>(#name)
  STREAMSAN_DRIVER_FUNCTION(cuCtxGetDevice);
  STREAMSAN_DRIVER_FUNCTION(cuDeviceGetCount);
  STREAMSAN_DRIVER_FUNCTION(cuDeviceGetName);
  STREAMSAN_DRIVER_FUNCTION(cuDriverGetVersion);
  STREAMSAN_DRIVER_FUNCTION(cuFuncGetModule);
  STREAMSAN_DRIVER_FUNCTION(cuFuncGetParamInfo);
  STREAMSAN_DRIVER_FUNCTION(cuGetErrorString);
  STREAMSAN_DRIVER_FUNCTION(cuInit);
  STREAMSAN_DRIVER_FUNCTION(cuKernelGetParamInfo);
  STREAMSAN_DRIVER_FUNCTION(cuPointerGetAttributes);
  STREAMSAN_DRIVER_FUNCTION(cuStreamGetFlags);
  STREAMSAN_DRIVER_FUNCTION(cuStreamIsCapturing);
#undef STREAMSAN_DRIVER_FUNCTION
  decltype(::cuKernelGetLibrary)* cuKernelGetLibrary =
      library.find<decltype(::cuKernelGetLibrary)>("cuKernelGetLibrary");
};

// Throws Error if there is no driver.
inline const DriverApi& driver_api() {
  static const auto* const kApi = new DriverApi;
  return *kApi;
}

}  // namespace streamsan::cuda
