// The ways into a real GPU that are left. Each names itself instead of failing obscurely.

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>
#include <vector>

#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {
namespace {

CUresult refuse_in_driver(const std::string& what) {
  refuse(what);
  return CUDA_ERROR_NOT_SUPPORTED;
}

// PyTorch looks up many driver functions that it may never call. Each gets a refusal of its own.
class MissingFunctions {
 public:
  static void* named(const std::string& name) {
    static constexpr auto kRefusals = []<std::size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array{&refuse_slot<kSlot>...};
    }(std::make_index_sequence<kSlots>{});
    const std::lock_guard lock(mutex);
    const std::size_t slot = std::ranges::find(names(), name) - names().begin();
    if (slot == names().size() && slot + 1 < kSlots) names().push_back(name);
    return reinterpret_cast<void*>(kRefusals.at(slot));
  }

 private:
  static constexpr std::size_t kSlots = 64;  // the last serves all that are left

  template <std::size_t kSlot>
  static CUresult refuse_slot() {
    return refuse_in_driver("a direct call of the CUDA driver" + detail_of(kSlot));
  }
  static std::string detail_of(std::size_t slot) {
    const std::lock_guard lock(mutex);
    return slot < names().size() ? ": " + names()[slot] : "";
  }
  static std::vector<std::string>& names() {
    static auto* const kNames = new std::vector<std::string>;
    return *kNames;
  }

  inline static std::mutex mutex;
};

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

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
  *funcPtr = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), symbol);
  if (*funcPtr == nullptr) *funcPtr = MissingFunctions::named(symbol);
  if (driverStatus != nullptr) *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char* symbol, void** funcPtr, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* driverStatus) {
  return cudaGetDriverEntryPointByVersion(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}
#endif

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
}

}  // namespace streamsan::virtual_gpu
