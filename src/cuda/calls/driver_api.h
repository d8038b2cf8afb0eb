#pragma once

#include "base/shared_library.h"
#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {

// The driver functions that the observer calls itself. All but cuInit are harmless, and so are
// never wrapped or hooked.
struct DriverApi {
  SharedLibrary library{"libcuda.so.1"};

#define STREAMSAN_DRIVER_FUNCTION(name) \
  decltype(::name)* name = library.require<decltype(::name)>(#name)
  STREAMSAN_DRIVER_FUNCTION(cuCtxGetCurrent);
  STREAMSAN_DRIVER_FUNCTION(cuCtxGetDevice);
  STREAMSAN_DRIVER_FUNCTION(cuDeviceGetCount);
  STREAMSAN_DRIVER_FUNCTION(cuDeviceGetName);
  STREAMSAN_DRIVER_FUNCTION(cuDriverGetVersion);
  STREAMSAN_DRIVER_FUNCTION(cuFuncGetModule);
  STREAMSAN_DRIVER_FUNCTION(cuFuncGetName);
  STREAMSAN_DRIVER_FUNCTION(cuFuncGetParamInfo);
  STREAMSAN_DRIVER_FUNCTION(cuGetErrorString);
  STREAMSAN_DRIVER_FUNCTION(cuGraphChildGraphNodeGetGraph);
  STREAMSAN_DRIVER_FUNCTION(cuGraphEventRecordNodeGetEvent);
  STREAMSAN_DRIVER_FUNCTION(cuGraphEventWaitNodeGetEvent);
  STREAMSAN_DRIVER_FUNCTION(cuGraphGetEdges_v2);
  STREAMSAN_DRIVER_FUNCTION(cuGraphGetNodes);
  STREAMSAN_DRIVER_FUNCTION(cuGraphHostNodeGetParams);
  STREAMSAN_DRIVER_FUNCTION(cuGraphKernelNodeGetParams_v2);
  STREAMSAN_DRIVER_FUNCTION(cuGraphMemcpyNodeGetParams);
  STREAMSAN_DRIVER_FUNCTION(cuGraphMemsetNodeGetParams);
  STREAMSAN_DRIVER_FUNCTION(cuGraphNodeFindInClone);
  STREAMSAN_DRIVER_FUNCTION(cuGraphNodeGetType);
  STREAMSAN_DRIVER_FUNCTION(cuInit);
  STREAMSAN_DRIVER_FUNCTION(cuKernelGetName);
  STREAMSAN_DRIVER_FUNCTION(cuKernelGetParamInfo);
  STREAMSAN_DRIVER_FUNCTION(cuPointerGetAttributes);
  STREAMSAN_DRIVER_FUNCTION(cuStreamGetCaptureInfo_v3);
  STREAMSAN_DRIVER_FUNCTION(cuStreamGetFlags);
  STREAMSAN_DRIVER_FUNCTION(cuStreamIsCapturing);
#undef STREAMSAN_DRIVER_FUNCTION
  // These two are null with an older driver.
  decltype(::cuCtxGetDevice_v2)* cuCtxGetDevice_v2 =
      library.find<decltype(::cuCtxGetDevice_v2)>("cuCtxGetDevice_v2");
  decltype(::cuKernelGetLibrary)* cuKernelGetLibrary =
      library.find<decltype(::cuKernelGetLibrary)>("cuKernelGetLibrary");
};

// Throws Error if there is no driver.
inline const DriverApi& driver_api() {
  static const auto* const kApi = new DriverApi;
  return *kApi;
}

}  // namespace streamsan::cuda
