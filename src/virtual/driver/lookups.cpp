// How programs find the driver's functions, and what becomes of a CUDA runtime other than ours.

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <filesystem>

#include "virtual/driver/results.h"
#include "virtual/runtime/native_start.h"
#include "virtual/unsupported/unsupported.h"

namespace streamsan::virtual_gpu {
namespace {

CUresult refuse_unknown_function() {
  return as_drivers(refuse("a function of a newer CUDA driver"));
}

// The newest variant that is served, among those that the caller's version knows.
void* function_named(const std::string& name, int version, std::uint64_t flags) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const bool is_per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  for (const char* variant : {"_v4", "_v3", "_v2", "WithFlags", ""}) {
    if (variant[0] == 'W' && name != "cuGraphInstantiate") continue;
    std::string symbol = name + variant;
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      if (is_per_thread && refusal_of(symbol + suffix).function != nullptr) symbol += suffix;
    }
    const Refusal refusal = refusal_of(symbol);
    void* function = dlsym(kDriver, symbol.c_str());
    if (function != nullptr && function != refusal.function && refusal.since <= version)
      return function;
  }
  void* refusal = refusal_of(name).function;
  return refusal != nullptr ? refusal : reinterpret_cast<void*>(&refuse_unknown_function);
}

std::string file_of(const void* code) {
  Dl_info module{};
  return dladdr(code, &module) != 0 ? std::filesystem::path(module.dli_fname).filename() : "";
}

// NVIDIA's libraries probe the driver when they load, and report their own failures.
bool is_vendors(const std::string& file) {
  return (file.starts_with("libcu") && !file.starts_with("libcudart")) || file.starts_with("libnv");
}

// The real runtime is behind ours, and gets the calls that ours lacks.
std::string call_into_real_runtime() {
  std::array<void*, 64> frames{};
  std::string name = "a function that it lacks";
  for (void* frame : std::span(frames.data(), backtrace(frames.data(), frames.size()))) {
    Dl_info symbol{};
    if (file_of(frame).starts_with("libcudart") && dladdr(frame, &symbol) != 0 &&
        symbol.dli_sname != nullptr)
      name = std::string("the CUDA runtime's function ") + symbol.dli_sname;
  }
  return name;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  *funcPtr = function_named(symbol, static_cast<int>(cudaVersion), flags);
  if (driverStatus != nullptr) *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** funcPtr, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* driverStatus) {
  return cudaGetDriverEntryPointByVersion(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}
#endif

CUresult cuGetProcAddress(const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* symbolStatus) {
  *pfn = is_vendors(file_of(__builtin_return_address(0)))
             ? nullptr
             : function_named(symbol, cudaVersion, flags);
  if (symbolStatus != nullptr) *symbolStatus = CU_GET_PROC_ADDRESS_SUCCESS;
  return *pfn != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

// NVIDIA's runtime needs tables of the driver's that are not public.
CUresult cuGetExportTable(const void**, const CUuuid*) {
  const std::string file = file_of(__builtin_return_address(0));
  if (is_vendors(file)) return CUDA_ERROR_NOT_SUPPORTED;
  start_native_program();
  return as_drivers(refuse(file.starts_with("libcudart")
                               ? call_into_real_runtime()
                               : "the CUDA runtime that is linked into " + file +
                                     ": link the shared one, with nvcc -cudart shared"));
}

CUresult cuGetErrorString(CUresult error, const char** pStr) {
  *pStr = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  *pStr = cudaGetErrorName(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12090
// This driver logs nothing.
CUresult cuLogsRegisterCallback(CUlogsCallback, void*, CUlogsCallbackHandle* callback_out) {
  if (callback_out != nullptr) *callback_out = nullptr;
  return CUDA_SUCCESS;
}
CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle) { return CUDA_SUCCESS; }
#endif
}

}  // namespace streamsan::virtual_gpu
