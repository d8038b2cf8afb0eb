// Device code cannot run here. Its names are kept, so that a launch can be refused by name.

#include <mutex>

#include "base/demangle.h"
#include "base/immortal.h"
#include "capture/inputs/driver_work.h"
#include "capture/stacks/names.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {
namespace {

struct Kernels {
  std::mutex mutex;
  HashMap<const void*, const char*> symbols;
};

Kernels& kernels() { return immortal<Kernels>(); }

std::string name_of(const void* kernel) {
  const std::lock_guard lock(kernels().mutex);
  const char** symbol = lookup(kernels().symbols, kernel);
  return symbol != nullptr ? function_name(*symbol) : "without a name";
}

cudaError_t launch(const void* kernel, cudaStream_t stream) {
  const std::string name = name_of(kernel);
  // torch.cuda._sleep only takes time.
  if (name != "at::cuda::spin_kernel") {
    return refuse("the CUDA kernel " + name + ": give its op a streamsan.virtual.stand_in");
  }
  add_graph_node(handle_of(stream), [](StreamHandle) {});
  driver::bare_kernel_launched(on_current_device(stream), {intern_name(name), true});
  return cudaSuccess;
}

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};
thread_local Configuration next_launch;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static void* any_binary = nullptr;
  return &any_binary;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
void __cudaRegisterManagedVar() {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* host_function, char*, const char* symbol) {
  const std::lock_guard lock(kernels().mutex);
  kernels().symbols[host_function] = symbol;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  next_launch = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  *grid = next_launch.grid;
  *block = next_launch.block;
  *shared_bytes = next_launch.shared_bytes;
  *stream = next_launch.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* host_function) {
  *kernel = host_function;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* func, dim3, dim3, void**, size_t, cudaStream_t stream) {
  return launch(func, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void**) {
  return launch(func, config->stream);
}

#define STREAMSAN_ALIAS(name, original) decltype(original) name __attribute__((alias(#original)))
STREAMSAN_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
STREAMSAN_ALIAS(__cudaLaunchKernel_ptsz, cudaLaunchKernel);
STREAMSAN_ALIAS(cudaLaunchKernel_ptsz, cudaLaunchKernel);
STREAMSAN_ALIAS(cudaLaunchCooperativeKernel, cudaLaunchKernel);
STREAMSAN_ALIAS(cudaLaunchKernelExC_ptsz, cudaLaunchKernelExC);

// These prepare a launch, which is then refused by name.
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void*) {
  *attr = {.maxThreadsPerBlock = 1024, .ptxVersion = 90, .binaryVersion = 90};
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks, const void*, int,
                                                                   size_t, unsigned) {
  *numBlocks = 1;
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
