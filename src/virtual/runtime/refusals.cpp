// The ways into a real GPU that are left. Each names itself instead of failing obscurely.

#include <cuda.h>
#include <dlfcn.h>

#include <filesystem>

#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {
namespace {

CUresult refuse_in_driver(const std::string& what) {
  refuse(what);
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult missing_driver_function() { return refuse_in_driver("a direct call of the CUDA driver"); }

// A CUDA runtime other than ours starts by asking the driver for its functions.
CUresult refuse_foreign_runtime(const void* caller) {
  Dl_info module{};
  const std::string file = dladdr(caller, &module) != 0
                               ? std::filesystem::path(module.dli_fname).filename()
                               : "a library";
  // NVIDIA's libraries probe the driver when they load, and report their own failures.
  const bool is_vendors = file.starts_with("libcu") || file.starts_with("libnv");
  if (is_vendors && !file.starts_with("libcudart")) return CUDA_ERROR_NOT_SUPPORTED;
  return refuse_in_driver("the CUDA calls of " + file);
}

int refuse_nccl() {
  constexpr int kInvalidUsage = 5;
  refuse("NCCL: use the gloo backend, which takes CUDA tensors too");
  cudaGetLastError();  // NCCL's failure is not the next kernel's
  return kInvalidUsage;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  *funcPtr = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), symbol);
  if (*funcPtr == nullptr) *funcPtr = reinterpret_cast<void*>(&missing_driver_function);
  if (driverStatus != nullptr) *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

CUresult cuGetErrorString(CUresult error, const char** pStr) {
  *pStr = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char*, void** pfn, int, cuuint64_t,
                             CUdriverProcAddressQueryResult*) {
  *pfn = nullptr;
  return refuse_foreign_runtime(__builtin_return_address(0));
}

CUresult cuGetExportTable(const void**, const CUuuid*) {
  return refuse_foreign_runtime(__builtin_return_address(0));
}

CUresult cuModuleLoadData(CUmodule*, const void*) {
  return refuse_in_driver("a kernel that is compiled at run time");
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t*, void*) {
  return refuse("code that shares CUDA tensors between processes");
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t*, cudaEvent_t) {
  return refuse("code that shares CUDA events between processes");
}

int ncclGetUniqueId() { return refuse_nccl(); }
int ncclCommInitAll() { return refuse_nccl(); }
int ncclCommInitRank() { return refuse_nccl(); }
int ncclCommInitRankConfig() { return refuse_nccl(); }
int ncclCommInitRankScalable() { return refuse_nccl(); }
const char* ncclGetLastError() { return last_message(); }
}

}  // namespace streamsan::virtual_gpu
