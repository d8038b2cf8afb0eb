#include "virtual/runtime/devices.h"

#include <fmt/format.h>

#include <sstream>

#include "capture/inputs/driver_order.h"
#include "virtual/runtime/device_model.h"
#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {
namespace {

thread_local int device_of_thread = 0;
thread_local Context context_of_thread;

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
  p.multiProcessorCount = kMultiprocessors;
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = kMaxBlockThreads;
  p.maxThreadsDim[2] = kMaxBlockDepth;
  p.maxThreadsPerMultiProcessor = kMaxResidentThreads;
  p.maxBlocksPerMultiProcessor = kMaxResidentBlocks;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = UINT16_MAX;
  p.regsPerBlock = p.regsPerMultiprocessor = 1 << 16;
  p.sharedMemPerBlock = kDefaultSharedBytes;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = kMaxSharedBytes;
  p.totalConstMem = 64 << 10;
  p.memoryBusWidth = 5120;
  p.cooperativeLaunch = p.managedMemory = p.concurrentManagedAccess = p.canMapHostMemory = 1;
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

}  // namespace

int current_device() { return device_of_thread; }

Context current_context() { return context_of_thread; }

void enter_context(int device, Context context) {
  device_of_thread = device;
  if (std::exchange(context_of_thread, context).id != context.id) driver::context_entered(context);
}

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
  if (result == cudaSuccess) enter_context(device, {});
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
      {cudaDevAttrMaxBlockDimX, p.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, p.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, p.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, p.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, p.maxGridSize[2]},
      {cudaDevAttrMaxThreadsPerMultiProcessor, kMaxResidentThreads},
      {cudaDevAttrMaxBlocksPerMultiprocessor, kMaxResidentBlocks},
      {cudaDevAttrMaxRegistersPerBlock, p.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, p.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, kDefaultSharedBytes},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, kMaxSharedBytes},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, kMaxSharedBytes},
      {cudaDevAttrL2CacheSize, p.l2CacheSize},
      {cudaDevAttrClockRate, 1'980'000},
      {cudaDevAttrMemoryClockRate, 2'619'000},
      {cudaDevAttrGlobalMemoryBusWidth, p.memoryBusWidth},
      {cudaDevAttrCooperativeLaunch, p.cooperativeLaunch},
      {cudaDevAttrManagedMemory, p.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, p.concurrentManagedAccess},
      {cudaDevAttrCanMapHostMemory, p.canMapHostMemory},
      {cudaDevAttrConcurrentKernels, p.concurrentKernels},
      {cudaDevAttrUnifiedAddressing, p.unifiedAddressing},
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

// No stack, heap or buffer here has a size to set.
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
cudaError_t cudaDeviceGetLimit(size_t* pValue, cudaLimit) { return give(pValue, 8 << 20); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
// Programs call it at their end, to have all work done.
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
}

}  // namespace streamsan::virtual_gpu
