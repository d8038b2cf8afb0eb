#include "virtual/runtime/native_start.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <mutex>

#include "capture/native_start.h"

namespace streamsan::virtual_gpu {
namespace {

// Shells and compilers get the stand-ins too, and are left alone. The driver's users call cuInit.
__attribute__((constructor)) void start_if_runtime_is_linked() {
  const std::string runtime = fmt::format("libcudart.so.{}", CUDART_VERSION / 1000);
  if (dlopen(runtime.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) start_native_program();
}

}  // namespace

void start_native_program() {
  static std::once_flag once;
  if (dlsym(RTLD_DEFAULT, "Py_IsInitialized") == nullptr)
    std::call_once(once, [] { start_from_environment(); });
}

}  // namespace streamsan::virtual_gpu
