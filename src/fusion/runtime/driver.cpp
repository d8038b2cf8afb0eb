#include "fusion/runtime/driver.h"

#include <cuda.h>

#include <algorithm>

#include "fusion/kernels/codegen.h"
#include "fusion/runtime/library.h"

namespace streamsan::fusion {
namespace {

constexpr std::size_t kMaxArguments = 512;

struct Driver {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
#define STREAMSAN_FUNCTION(name) \
  decltype(::name)* name = symbol_of<decltype(::name)>(library, #name, "a GPU's driver")
  STREAMSAN_FUNCTION(cuLibraryLoadData);
  STREAMSAN_FUNCTION(cuLibraryGetKernel);
  STREAMSAN_FUNCTION(cuLaunchKernelEx);
  STREAMSAN_FUNCTION(cuCtxGetCurrent);
  STREAMSAN_FUNCTION(cuCtxSetCurrent);
  STREAMSAN_FUNCTION(cuDeviceGetAttribute);
  STREAMSAN_FUNCTION(cuDevicePrimaryCtxRetain);
  STREAMSAN_FUNCTION(cuGetErrorString);
#undef STREAMSAN_FUNCTION
};

const Driver& driver() {
  static const Driver kDriver;
  return kDriver;
}

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  driver().cuGetErrorString(result, &reason);
  const std::string message = std::string("the driver cannot ") + action + ": " + reason;
  constexpr std::array kLasting{CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_NO_BINARY_FOR_GPU,
                                CUDA_ERROR_INVALID_PTX,   CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                                CUDA_ERROR_NOT_FOUND,     CUDA_ERROR_NOT_SUPPORTED};
  if (std::ranges::count(kLasting, result) > 0) throw Unfusible(message);
  throw PassingDriverError(message);
}

// A thread that has only reused cached memory has no context yet.
void ensure_context(int device) {
  CUcontext context = nullptr;
  driver().cuCtxGetCurrent(&context);
  if (context != nullptr) return;
  check(driver().cuDevicePrimaryCtxRetain(&context, device), "open the device");
  check(driver().cuCtxSetCurrent(context), "open the device");
}

}  // namespace

int architecture_of(int device) {
  int major = 0;
  int minor = 0;
  check(driver().cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
        "describe the device");
  check(driver().cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
        "describe the device");
  return 10 * major + minor;
}

LoadedKernel load_kernel(const std::string& binary) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  check(
      driver().cuLibraryLoadData(&library, binary.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load the kernel");
  check(driver().cuLibraryGetKernel(&kernel, library, kKernelName), "load the kernel");
  return kernel;
}

void launch(LoadedKernel kernel, const LaunchShape& shape, std::span<std::uint64_t> arguments,
            int device, void* stream) {
  if (arguments.size() > kMaxArguments) throw Unfusible("the kernel has too many arguments");
  std::array<void*, kMaxArguments> addresses;
  for (std::size_t i = 0; i < arguments.size(); ++i) addresses[i] = &arguments[i];
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {shape.cluster, 1, 1};
  const CUlaunchConfig config{shape.blocks,
                              1,
                              1,
                              shape.threads[0],
                              shape.threads[1],
                              1,
                              0,
                              static_cast<CUstream>(stream),
                              &cluster,
                              shape.cluster > 1 ? 1U : 0U};
  ensure_context(device);
  check(driver().cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), addresses.data(),
                                  nullptr),
        "launch the kernel");
}

}  // namespace streamsan::fusion
