// Devices and contexts. A context only decides the device, and which stream is the default one.

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <vector>

#include "capture/inputs/driver_order.h"
#include "virtual/device/pending_work.h"
#include "virtual/driver/results.h"
#include "virtual/runtime/device_model.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/native_start.h"

namespace streamsan::virtual_gpu {
namespace {

// A handle holds all that there is to know.
struct ContextHandle {
  std::uint8_t is_set = 1;
  bool is_green = false;
  std::int16_t device = 0;
  ContextId id{};
};

thread_local std::vector<CUcontext> outer_contexts;

CUcontext context_handle(int device, Context context = {}) {
  return std::bit_cast<CUcontext>(
      ContextHandle{1, context.is_green, static_cast<std::int16_t>(device), context.id});
}

CUcontext new_context(int device, bool is_green) {
  static std::atomic<std::uint32_t> made{0};
  return context_handle(device, {ContextId{++made}, is_green});
}

CUresult check_ordinal(int device) {
  int ignored = 0;
  return as_drivers(cudaDeviceGetAttribute(&ignored, cudaDevAttrWarpSize, device));
}

CUdevResource multiprocessors(unsigned count) {
  CUdevResource resource{};
  resource.type = CU_DEV_RESOURCE_TYPE_SM;
  resource.sm.smCount = count;
  return resource;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned) {
  start_native_program();
  return check_ordinal(0);
}

CUresult cuDriverGetVersion(int* driverVersion) {
  return as_drivers(cudaDriverGetVersion(driverVersion));
}

CUresult cuDeviceGetCount(int* count) { return as_drivers(cudaGetDeviceCount(count)); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return check_ordinal(ordinal);
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return as_drivers(cudaDeviceGetAttribute(pi, static_cast<cudaDeviceAttr>(attrib), dev));
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  *fmt::format_to_n(name, len - 1, "{}", kDeviceName).out = '\0';
  return check_ordinal(dev);
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice dev) {
  cudaDeviceProp properties{};
  const cudaError_t result = cudaGetDeviceProperties(&properties, dev);
  *uuid = properties.uuid;
  return as_drivers(result);
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
  *bytes = kDeviceBytes;
  return check_ordinal(dev);
}

CUresult cuDeviceCanAccessPeer(int* canAccessPeer, CUdevice dev, CUdevice peerDev) {
  return as_drivers(cudaDeviceCanAccessPeer(canAccessPeer, dev, peerDev));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = context_handle(dev);
  return check_ordinal(dev);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  *pctx = context_handle(current_device(), current_context());
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  const auto handle = std::bit_cast<ContextHandle>(ctx);
  if (ctx != nullptr) enter_context(handle.device, {handle.id, handle.is_green});
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  cuCtxGetCurrent(&outer_contexts.emplace_back());
  return cuCtxSetCurrent(ctx);
}

CUresult cuCtxPopCurrent(CUcontext* pctx) {
  if (pctx != nullptr) cuCtxGetCurrent(pctx);
  if (outer_contexts.empty()) return CUDA_SUCCESS;
  cuCtxSetCurrent(outer_contexts.back());
  outer_contexts.pop_back();
  return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* pctx, CUctxCreateParams*, unsigned, CUdevice dev) {
#else
CUresult cuCtxCreate(CUcontext* pctx, unsigned, CUdevice dev) {
#endif
  if (const CUresult error = check_ordinal(dev)) return error;
  return cuCtxPushCurrent(*pctx = new_context(dev, false));
}

CUresult cuCtxDestroy(CUcontext ctx) {
  return ctx == context_handle(current_device(), current_context()) ? cuCtxPopCurrent(nullptr)
                                                                    : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current_device();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return as_drivers(synchronize_context(current_context().id)); }

CUresult cuCtxSynchronize_v2(CUcontext ctx) {
  if (ctx == nullptr) return cuCtxSynchronize();
  cuCtxPushCurrent(ctx);
  const CUresult result = cuCtxSynchronize();
  cuCtxPopCurrent(nullptr);
  return result;
}

// These two leave no work pending, by a wait that the analysis does not see.
CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
  const auto context = std::bit_cast<ContextHandle>(hCtx);
  wait_for(pending_on_device(context.device), Patience::endless);
  driver::device_event_recorded(handle_of(hEvent), context.device, context.id);
  return CUDA_SUCCESS;
}

CUresult cuCtxWaitEvent(CUcontext hCtx, CUevent hEvent) {
  const auto context = std::bit_cast<ContextHandle>(hCtx);
  wait_for(pending_on_device(context.device), Patience::endless);
  driver::device_event_waited(handle_of(hEvent), context.device, context.id);
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxRecordEvent(CUgreenCtx hCtx, CUevent hEvent) {
  return cuCtxRecordEvent(reinterpret_cast<CUcontext>(hCtx), hEvent);
}

CUresult cuGreenCtxWaitEvent(CUgreenCtx hCtx, CUevent hEvent) {
  return cuCtxWaitEvent(reinterpret_cast<CUcontext>(hCtx), hEvent);
}

CUresult cuCtxGetLimit(size_t* pvalue, CUlimit limit) {
  return as_drivers(cudaDeviceGetLimit(pvalue, static_cast<cudaLimit>(limit)));
}

CUresult cuCtxSetLimit(CUlimit, size_t) { return CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext, unsigned) { return CUDA_SUCCESS; }

CUresult cuCtxGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  return as_drivers(cudaDeviceGetStreamPriorityRange(leastPriority, greatestPriority));
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType) {
  *resource = multiprocessors(kMultiprocessors);
  return check_ordinal(device);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* result, unsigned* nbGroups,
                                     const CUdevResource* input, CUdevResource* remaining, unsigned,
                                     unsigned minCount) {
  const unsigned all = input->sm.smCount;
  const unsigned most = all / std::max(minCount, 1U);
  *nbGroups = result != nullptr ? std::min(*nbGroups, most) : most;
  if (result != nullptr) std::fill_n(result, *nbGroups, multiprocessors(minCount));
  if (remaining != nullptr) *remaining = multiprocessors(all - *nbGroups * minCount);
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* phDesc, CUdevResource*, unsigned) {
  *phDesc = reinterpret_cast<CUdevResourceDesc>(context_handle(current_device()));
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx* phCtx, CUdevResourceDesc, CUdevice dev, unsigned) {
  *phCtx = reinterpret_cast<CUgreenCtx>(new_context(dev, true));
  return check_ordinal(dev);
}

CUresult cuCtxFromGreenCtx(CUcontext* pContext, CUgreenCtx hCtx) {
  *pContext = reinterpret_cast<CUcontext>(hCtx);
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream* phStream, CUgreenCtx greenCtx, unsigned flags,
                                int priority) {
  cuCtxPushCurrent(reinterpret_cast<CUcontext>(greenCtx));
  const cudaError_t result = cudaStreamCreateWithPriority(phStream, flags, priority);
  cuCtxPopCurrent(nullptr);
  return as_drivers(result);
}

CUresult cuGreenCtxDestroy(CUgreenCtx) { return CUDA_SUCCESS; }
}

}  // namespace streamsan::virtual_gpu
