// Allocations, copies and memsets.

#include <cstring>

#include "virtual/driver/copies.h"
#include "virtual/runtime/transfers.h"

namespace streamsan::virtual_gpu {
namespace {

void** as_pointer(CUdeviceptr* address) { return as_runtimes<void*>(address); }

template <class Element>
cudaError_t fill_with(CUdeviceptr first, Element value, std::size_t count, CUstream stream,
                      driver::Form form) {
  return fill({pointer_to(first)}, {value, sizeof value}, count * sizeof value, 1, stream, form);
}

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  return as_drivers(cudaMalloc(as_pointer(dptr), bytesize));
}

CUresult cuMemAllocPitch(CUdeviceptr* dptr, size_t* pPitch, size_t WidthInBytes, size_t Height,
                         unsigned) {
  return as_drivers(cudaMallocPitch(as_pointer(dptr), pPitch, WidthInBytes, Height));
}

CUresult cuMemAllocManaged(CUdeviceptr* dptr, size_t bytesize, unsigned flags) {
  return as_drivers(cudaMallocManaged(as_pointer(dptr), bytesize, flags));
}

CUresult cuMemAllocAsync(CUdeviceptr* dptr, size_t bytesize, CUstream hStream) {
  return as_drivers(cudaMallocAsync(as_pointer(dptr), bytesize, hStream));
}

CUresult cuMemFree(CUdeviceptr dptr) { return as_drivers(cudaFree(pointer_to(dptr))); }

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
  return as_drivers(cudaFreeAsync(pointer_to(dptr), hStream));
}

CUresult cuMemAllocHost(void** pp, size_t bytesize) {
  return as_drivers(cudaHostAlloc(pp, bytesize, 0));
}

CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned Flags) {
  return as_drivers(cudaHostAlloc(pp, bytesize, Flags));
}

CUresult cuMemFreeHost(void* p) { return as_drivers(cudaFreeHost(p)); }

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned Flags) {
  return as_drivers(cudaHostRegister(p, bytesize, Flags));
}

CUresult cuMemHostUnregister(void* p) { return as_drivers(cudaHostUnregister(p)); }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pdptr, void* p, unsigned Flags) {
  return as_drivers(cudaHostGetDevicePointer(as_pointer(pdptr), p, Flags));
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return as_drivers(cudaMemGetInfo(free, total));
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* pHandle, CUdeviceptr dptr) {
  return as_drivers(
      cudaIpcGetMemHandle(as_runtimes<cudaIpcMemHandle_t>(pHandle), pointer_to(dptr)));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pdptr, CUipcMemHandle handle, unsigned Flags) {
  return as_drivers(
      cudaIpcOpenMemHandle(as_pointer(pdptr), std::bit_cast<cudaIpcMemHandle_t>(handle), Flags));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr) {
  return as_drivers(cudaIpcCloseMemHandle(pointer_to(dptr)));
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  cudaPointerAttributes known{};
  cudaPointerGetAttributes(&known, pointer_to(ptr));
  if (known.type == cudaMemoryTypeUnregistered) return CUDA_ERROR_INVALID_VALUE;
  const auto give = [&](auto value) {
    std::memcpy(data, &value, sizeof value);
    return CUDA_SUCCESS;
  };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return give(ptr);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return known.hostPointer != nullptr ? give(ptr) : CUDA_ERROR_INVALID_VALUE;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(known.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(known.device);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return give(false);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return cuDevicePrimaryCtxRetain(static_cast<CUcontext*>(data), known.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return cuMemGetAddressRange(static_cast<CUdeviceptr*>(data), nullptr, ptr);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return cuMemGetAddressRange(nullptr, static_cast<size_t*>(data), ptr);
    default:
      return as_drivers(refuse("cuPointerGetAttribute for attribute " + std::to_string(attribute)));
  }
}

// For memory that is not known, it leaves the values as they are.
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute* attributes,
                                void** data, CUdeviceptr ptr) {
  for (unsigned i = 0; i < numAttributes; ++i) cuPointerGetAttribute(data[i], attributes[i], ptr);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) {
  return as_drivers(cudaMemcpy(pointer_to(dst), pointer_to(src), ByteCount, cudaMemcpyDefault));
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  return as_drivers(
      cudaMemcpyAsync(pointer_to(dst), pointer_to(src), ByteCount, cudaMemcpyDefault, hStream));
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount) {
  return as_drivers(cudaMemcpy(pointer_to(dstDevice), srcHost, ByteCount, cudaMemcpyDefault));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount,
                           CUstream hStream) {
  return as_drivers(
      cudaMemcpyAsync(pointer_to(dstDevice), srcHost, ByteCount, cudaMemcpyDefault, hStream));
}

CUresult cuMemcpyDtoH(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
  return as_drivers(cudaMemcpy(dstHost, pointer_to(srcDevice), ByteCount, cudaMemcpyDefault));
}

CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  return as_drivers(
      cudaMemcpyAsync(dstHost, pointer_to(srcDevice), ByteCount, cudaMemcpyDefault, hStream));
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
  return as_drivers(
      cudaMemcpy(pointer_to(dstDevice), pointer_to(srcDevice), ByteCount, cudaMemcpyDefault));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  return as_drivers(cudaMemcpyAsync(pointer_to(dstDevice), pointer_to(srcDevice), ByteCount,
                                    cudaMemcpyDefault, hStream));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext, CUdeviceptr srcDevice, CUcontext,
                           size_t ByteCount, CUstream hStream) {
  return as_drivers(cudaMemcpyAsync(pointer_to(dstDevice), pointer_to(srcDevice), ByteCount,
                                    cudaMemcpyDefault, hStream));
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* pCopy) {
  const cudaMemcpy3DParms copy = runtimes_copy(*pCopy);
  return as_drivers(cudaMemcpy3D(&copy));
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* pCopy, CUstream hStream) {
  const cudaMemcpy3DParms copy = runtimes_copy(*pCopy);
  return as_drivers(cudaMemcpy3DAsync(&copy, hStream));
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* pCopy) {
  const cudaMemcpy3DParms copy = runtimes_copy(*pCopy);
  return as_drivers(cudaMemcpy3D(&copy));
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* pCopy, CUstream hStream) {
  const cudaMemcpy3DParms copy = runtimes_copy(*pCopy);
  return as_drivers(cudaMemcpy3DAsync(&copy, hStream));
}

#if CUDA_VERSION >= 13000
CUresult cuMemcpyBatchAsync(CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs,
                            CUstream hStream) {
  return as_drivers(cudaMemcpyBatchAsync(as_pointer(dsts), as_pointer(srcs), sizes, count,
                                         as_runtimes<cudaMemcpyAttributes>(attrs), attrsIdxs,
                                         numAttrs, hStream));
}
#elif CUDA_VERSION >= 12080
CUresult cuMemcpyBatchAsync(CUdeviceptr* dsts, CUdeviceptr* srcs, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs,
                            size_t* failIdx, CUstream hStream) {
  return as_drivers(cudaMemcpyBatchAsync(as_pointer(dsts), as_pointer(srcs), sizes, count,
                                         as_runtimes<cudaMemcpyAttributes>(attrs), attrsIdxs,
                                         numAttrs, failIdx, hStream));
}
#endif

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N) {
  return as_drivers(fill_with(dstDevice, uc, N, nullptr, driver::Form::plain));
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  return as_drivers(fill_with(dstDevice, uc, N, hStream, driver::Form::async));
}

CUresult cuMemsetD16(CUdeviceptr dstDevice, unsigned short us, size_t N) {
  return as_drivers(fill_with(dstDevice, us, N, nullptr, driver::Form::plain));
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream) {
  return as_drivers(fill_with(dstDevice, us, N, hStream, driver::Form::async));
}

CUresult cuMemsetD32(CUdeviceptr dstDevice, unsigned ui, size_t N) {
  return as_drivers(fill_with(dstDevice, ui, N, nullptr, driver::Form::plain));
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
  return as_drivers(fill_with(dstDevice, ui, N, hStream, driver::Form::async));
}
}

}  // namespace streamsan::virtual_gpu
