#include "fusion/runtime/driver.h"

#include <cuda.h>

#include <algorithm>

#include "fusion/kernels/codegen.h"
#include "fusion/runtime/library.h"

namespace streamsan::fusion {
namespace {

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

int attribute_of(int device, CUdevice_attribute attribute) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device), "describe the device");
  return value;
}

}  // namespace

int architecture_of(int device) {
  return 10 * attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::int64_t resident_blocks(int device, std::int64_t threads) {
  return attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads *
         attribute_of(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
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
  std::array<void*, kMostArguments> addresses;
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
