#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <memory>
#include <mutex>

#include "virtual/executor/module.h"

namespace streamsan::virtual_gpu {

class DeviceCode;

// A kernel, on whichever device is current.
struct Function {
  DeviceCode& code;
  std::string symbol;
  std::optional<int> max_dynamic_shared_bytes;  // if the program has set it
};

// A module or a library. Its PTX is read when a kernel or a variable is first needed.
class DeviceCode {
 public:
  explicit DeviceCode(std::function<std::string()> read_ptx) : read_ptx_(std::move(read_ptx)) {}

  // Null if there is no PTX. Throws Error.
  executor::Module* on_current_device();
  Function& function(const std::string& symbol);

 private:
  std::function<std::string()> read_ptx_;
  std::mutex mutex_;
  std::map<int, std::unique_ptr<executor::Module>> by_device_;
  std::map<std::string, Function> functions_;
};

// Of PTX, a cubin or a fat binary. Empty if it has none.
std::string ptx_in(const void* image);

// These fail by name if the kernel cannot be had.
cudaError_t find_kernel(Function& function, const executor::Kernel*& kernel);
cudaError_t describe(Function& function, cudaFuncAttributes& attributes);
cudaError_t count_resident_blocks(Function& function, int threads, std::size_t dynamic_shared_bytes,
                                  int& blocks);
cudaError_t set_attribute(Function& function, cudaFuncAttribute attribute, int value);
cudaError_t find_variable(DeviceCode& code, const char* name, Range& variable);

// For the address of a kernel's stub on the host, or of a registered function. Else null.
Function* function_of(const void* handle);
void register_function(Function& function);

}  // namespace streamsan::virtual_gpu
