// The kernels and variables that nvcc's code registers, and the runtime's calls on them.

#include <mutex>

#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/inputs/gaps.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/launches.h"
#include "virtual/runtime/transfers.h"

namespace streamsan::virtual_gpu {
namespace {

// PyTorch registers tens of thousands, and runs next to none.
struct Registered {
  DeviceCode* code = nullptr;
  const char* symbol = nullptr;
};

struct Registry {
  std::mutex mutex;
  HashMap<const void*, Registered> by_host_address;
  std::multimap<DeviceCode*, std::pair<void**, const char*>> managed_variables;
};

Registry& registry() { return immortal<Registry>(); }

DeviceCode* code_of(void** binary) { return reinterpret_cast<DeviceCode*>(binary); }

void add_symbol(void** binary, const void* on_host, const char* symbol) {
  const std::lock_guard lock(registry().mutex);
  registry().by_host_address[on_host] = {code_of(binary), symbol};
}

Registered registered_as(const void* on_host) {
  const std::lock_guard lock(registry().mutex);
  const Registered* known = lookup(registry().by_host_address, on_host);
  return known != nullptr ? *known : Registered{};
}

cudaError_t variable_of(const void* symbol, Range& variable) {
  const Registered known = registered_as(symbol);
  return known.code != nullptr ? find_variable(*known.code, known.symbol, variable)
                               : fail(cudaErrorInvalidSymbol);
}

template <class Use>
cudaError_t with_function(const void* handle, Use&& use) {
  Function* function = function_of(handle);
  return function != nullptr ? use(*function) : fail(cudaErrorInvalidDeviceFunction);
}

// Copies to the variable if there is a source, and else from it.
cudaError_t copy_variable(const void* symbol, const void* source, void* target, std::size_t count,
                          std::size_t offset, cudaStream_t stream, driver::Form form) {
  Range variable;
  if (const cudaError_t error = variable_of(symbol, variable)) return error;
  if (offset > variable.size() || count > variable.size() - offset)
    return fail(cudaErrorInvalidValue);
  const auto* part = reinterpret_cast<const void*>(variable.begin + offset);
  return source != nullptr ? copy({part}, {source}, count, 1, stream, form)
                           : copy({target}, {part}, count, 1, stream, form);
}

thread_local LaunchRequest next_launch;

}  // namespace

Function* function_of(const void* handle) {
  const Registered known = registered_as(handle);
  return known.code != nullptr ? &known.code->function(known.symbol) : nullptr;
}

void register_function(Function& function) {
  add_symbol(reinterpret_cast<void**>(&function.code), &function, function.symbol.c_str());
}

extern "C" {

void** __cudaRegisterFatBinary(void* image) {
  return reinterpret_cast<void**>(new DeviceCode([image] { return ptx_in(image); }));
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}

void __cudaRegisterFunction(void** binary, const char* on_host, char*, const char* symbol) {
  add_symbol(binary, on_host, symbol);
}

void __cudaRegisterVar(void** binary, char* on_host, char*, const char* symbol) {
  add_symbol(binary, on_host, symbol);
}

void __cudaRegisterManagedVar(void** binary, void** pointer, char*, const char* symbol) {
  const std::lock_guard lock(registry().mutex);
  registry().managed_variables.emplace(code_of(binary), std::pair(pointer, symbol));
}

// The host's first use of a managed variable calls this.
char __cudaInitModule(void** binary) {
  const std::lock_guard lock(registry().mutex);
  const auto [first, last] = registry().managed_variables.equal_range(code_of(binary));
  for (auto each = first; each != last; ++each) {
    note_gap(Gap::managed_memory, each->second.second);
    Range variable;
    find_variable(*each->first, each->second.second, variable);
    *each->second.first = reinterpret_cast<void*>(variable.begin);
  }
  return 1;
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

cudaError_t __cudaGetKernel(const void** kernel, const void* on_host) {
  *kernel = on_host;
  return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t* functionPtr, const void* symbolPtr) {
  return with_function(symbolPtr, [&](Function& function) {
    register_function(function);
    *functionPtr = reinterpret_cast<cudaFunction_t>(&function);
    return cudaSuccess;
  });
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                             size_t sharedMem, cudaStream_t stream) {
  return launch(function_of(func), {gridDim, blockDim, sharedMem, stream, args});
}

cudaError_t cudaLaunchCooperativeKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args,
                                        size_t sharedMem, cudaStream_t stream) {
  return launch(function_of(func), {gridDim, blockDim, sharedMem, stream, args, nullptr, true});
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  const LaunchRequest request{config->gridDim, config->blockDim, config->dynamicSmemBytes,
                              config->stream, args};
  return launch(function_of(func), with_attributes(request, config->attrs, config->numAttrs));
}

decltype(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute attr, int value) {
  return with_function(func, [&](Function& own) { return set_attribute(own, attr, value); });
}

cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* func) {
  return with_function(func, [&](Function& own) { return describe(own, *attr); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks, const void* func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned) {
  return with_function(func, [&](Function& own) {
    return count_resident_blocks(own, blockSize, dynamicSMemSize, *numBlocks);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, const void* func,
                                                          int blockSize, size_t dynamicSMemSize) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks, func, blockSize,
                                                                dynamicSMemSize, 0);
}

cudaError_t cudaGetSymbolAddress(void** devPtr, const void* symbol) {
  Range variable;
  const cudaError_t result = variable_of(symbol, variable);
  *devPtr = reinterpret_cast<void*>(variable.begin);
  return result;
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  Range variable;
  const cudaError_t result = variable_of(symbol, variable);
  *size = variable.size();
  return result;
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* src, size_t count, size_t offset,
                               cudaMemcpyKind) {
  return copy_variable(symbol, src, nullptr, count, offset, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* src, size_t count,
                                    size_t offset, cudaMemcpyKind, cudaStream_t stream) {
  return copy_variable(symbol, src, nullptr, count, offset, stream, driver::Form::async);
}

cudaError_t cudaMemcpyFromSymbol(void* dst, const void* symbol, size_t count, size_t offset,
                                 cudaMemcpyKind) {
  return copy_variable(symbol, nullptr, dst, count, offset, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* dst, const void* symbol, size_t count, size_t offset,
                                      cudaMemcpyKind, cudaStream_t stream) {
  return copy_variable(symbol, nullptr, dst, count, offset, stream, driver::Form::async);
}
}

}  // namespace streamsan::virtual_gpu
