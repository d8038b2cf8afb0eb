#include "virtual/runtime/device_code.h"

#include <fmt/format.h>

#include "base/demangle.h"
#include "base/error.h"
#include "ptx/fat_binary.h"
#include "ptx/module_image.h"
#include "virtual/runtime/device_model.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {
namespace {

constexpr int kArchitecture = 10 * kComputeMajor + kComputeMinor;

// For the life of the process, since a graph may outlive the module.
Address allocate_variable(std::size_t bytes) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return handle_of(memory);
}

}  // namespace

executor::Module* DeviceCode::on_current_device() {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_device_.find(current_device()); known != by_device_.end())
    return known->second.get();
  std::string ptx = read_ptx_();
  auto module = ptx.empty()
                    ? nullptr
                    : std::make_unique<executor::Module>(std::move(ptx), &allocate_variable);
  return (by_device_[current_device()] = std::move(module)).get();
}

Function& DeviceCode::function(const std::string& symbol) {
  const std::lock_guard lock(mutex_);
  return functions_.try_emplace(symbol, Function{*this, symbol}).first->second;
}

std::string ptx_in(const void* image) {
  const bool is_text = strnlen(static_cast<const char*>(image), 4) < 4;
  const std::string_view fat_binary = is_text ? "" : cuda::fat_binary_at(image);
  if (!fat_binary.empty()) return cuda::ptx_of_fat_binary(fat_binary, kArchitecture);
  const std::string_view bytes = cuda::image_at(image);
  return bytes.starts_with('\x7f') ? cuda::ptx_of(bytes) : std::string(bytes);
}

cudaError_t find_kernel(Function& function, const executor::Kernel*& kernel) try {
  executor::Module* module = function.code.on_current_device();
  kernel = module != nullptr ? module->kernel(function.symbol) : nullptr;
  if (kernel != nullptr) return cudaSuccess;
  return refuse(fmt::format(
      "the CUDA kernel {}, which comes without PTX: build it with TORCH_CUDA_ARCH_LIST=8.9+PTX or "
      "nvcc -arch=sm_89, or give its op a streamsan.virtual.stand_in",
      function_name(function.symbol)));
} catch (const Error& error) {
  return refuse(
      fmt::format("the CUDA kernel {}: {}", function_name(function.symbol), error.what()));
}

cudaError_t describe(Function& function, cudaFuncAttributes& attributes) {
  const executor::Kernel* kernel = nullptr;
  if (const cudaError_t error = find_kernel(function, kernel)) return error;
  attributes = {};
  attributes.sharedSizeBytes = kernel->static_shared_bytes;
  attributes.maxThreadsPerBlock = static_cast<int>(
      kernel->max_threads - 1 < kMaxBlockThreads ? kernel->max_threads : kMaxBlockThreads);
  attributes.numRegs = 32;  // few enough that no compiler tries another way
  attributes.ptxVersion = attributes.binaryVersion = kArchitecture;
  attributes.maxDynamicSharedSizeBytes = function.max_dynamic_shared_bytes.value_or(
      kDefaultSharedBytes - static_cast<int>(kernel->static_shared_bytes));
  return cudaSuccess;
}

cudaError_t count_resident_blocks(Function& function, int threads, std::size_t dynamic_shared_bytes,
                                  int& blocks) {
  cudaFuncAttributes attributes{};
  if (const cudaError_t error = describe(function, attributes)) return error;
  const std::size_t shared = attributes.sharedSizeBytes + dynamic_shared_bytes;
  blocks = std::min({kMaxResidentBlocks, kMaxResidentThreads / std::max(threads, 1),
                     static_cast<int>(kMaxSharedBytes / std::max<std::size_t>(shared, 1))});
  return cudaSuccess;
}

cudaError_t set_attribute(Function& function, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value > kMaxSharedBytes) return fail(cudaErrorInvalidValue);
  function.max_dynamic_shared_bytes = value;
  return cudaSuccess;
}

cudaError_t find_variable(DeviceCode& code, const char* name, Range& variable) try {
  const executor::Module* module = code.on_current_device();
  if (module == nullptr)
    return refuse(fmt::format("the variable {}, which comes without PTX", name));
  variable = module->variable(name).value_or(Range{});
  return variable.empty() ? fail(cudaErrorSymbolNotFound) : cudaSuccess;
} catch (const Error& error) {
  return refuse(fmt::format("the module of {}: {}", name, error.what()));
}

}  // namespace streamsan::virtual_gpu
