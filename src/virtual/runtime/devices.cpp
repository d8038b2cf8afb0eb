#include "virtual/runtime/devices.h"

#include <cuda.h>
#include <fmt/format.h>

#include <sstream>

#include "virtual/runtime/device_model.h"
#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {
namespace {

thread_local int device_of_thread = 0;

// As in CUDA, the list ends at its first entry that names no device.
int device_count() {
  static const int kCount = [] {
    const unsigned installed = installed_devices();
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible == nullptr) return static_cast<int>(installed);
    std::istringstream list(visible);
    int count = 0;
    for (unsigned index = 0; list >> index && index < installed; list.ignore()) ++count;
    return count;
  }();
  return kCount;
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp p{};
  fmt::format_to(p.name, "{}", kDeviceName);
  p.uuid.bytes[sizeof p.uuid.bytes - 1] = static_cast<char>(device);
  p.pciBusID = device;
  p.totalGlobalMem = kDeviceBytes;
  p.major = kComputeMajor;
  p.minor = kComputeMinor;
  p.multiProcessorCount = 132;
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxThreadsPerMultiProcessor = 2048;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = UINT16_MAX;
  p.regsPerBlock = p.regsPerMultiprocessor = 1 << 16;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = 227 << 10;
  p.l2CacheSize = 50 << 20;
  p.concurrentKernels = p.unifiedAddressing = p.streamPrioritiesSupported = 1;
  p.hostRegisterSupported = p.canUseHostPointerForRegisteredMem = p.memoryPoolsSupported = 1;
  return p;
}

cudaError_t check_device(int device) {
  if (device >= 0 && device < device_count()) return cudaSuccess;
  return fail(device_count() == 0 ? cudaErrorNoDevice : cudaErrorInvalidDevice);
}

template <class Value>
cudaError_t give(Value* target, std::type_identity_t<Value> value) {
  if (target != nullptr) *target = value;
  return cudaSuccess;
}

CUcontext context_of(int device) {
  return reinterpret_cast<CUcontext>(std::uintptr_t{8} * (device + 1));
}

}  // namespace

int current_device() { return device_of_thread; }

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = device_count();
  return check_device(0);
}

cudaError_t cudaGetDevice(int* device) {
  *device = device_of_thread;
  return check_device(0);
}

cudaError_t cudaSetDevice(int device) {
  const cudaError_t result = check_device(device);
  if (result == cudaSuccess) device_of_thread = device;
  return result;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  *prop = properties_of(device);
  return check_device(device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  const cudaDeviceProp p = properties_of(device);
  const std::map<cudaDeviceAttr, int> known{
      {cudaDevAttrComputeCapabilityMajor, p.major},
      {cudaDevAttrComputeCapabilityMinor, p.minor},
      {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMemoryPoolsSupported, p.memoryPoolsSupported},
  };
  *value = known.contains(attr) ? known.at(attr) : 0;
  return check_device(device);
}

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  *fmt::format_to_n(pciBusId, len - 1, "0000:{:02x}:00.0", device).out = '\0';
  return check_device(device);
}

cudaError_t cudaDeviceCanAccessPeer(int* canAccessPeer, int device, int peerDevice) {
  give(canAccessPeer, device != peerDevice ? 1 : 0);
  return check_device(device) != cudaSuccess ? cudaErrorInvalidDevice : check_device(peerDevice);
}

// All devices' memory is the host's, so there is nothing to switch.
cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned) {
  return check_device(peerDevice);
}
cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) { return check_device(peerDevice); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  give(leastPriority, 0);
  return give(greatestPriority, -5);
}

cudaError_t cudaDriverGetVersion(int* driverVersion) { return give(driverVersion, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* runtimeVersion) {
  return give(runtimeVersion, CUDART_VERSION);
}
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

// PyTorch asks the driver itself about contexts.
CUresult cuInit(unsigned) { return device_count() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return static_cast<CUresult>(
      cudaDeviceGetAttribute(pi, static_cast<cudaDeviceAttr>(attrib), dev));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = context_of(dev);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  return cuDevicePrimaryCtxRetain(pctx, device_of_thread);
}
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }

#if CUDA_VERSION >= 12090
// This driver logs nothing.
CUresult cuLogsRegisterCallback(CUlogsCallback, void*, CUlogsCallbackHandle* callback_out) {
  return static_cast<CUresult>(give(callback_out, nullptr));
}
CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle) { return CUDA_SUCCESS; }
#endif
}

}  // namespace streamsan::virtual_gpu
