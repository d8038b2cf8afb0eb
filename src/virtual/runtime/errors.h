#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace streamsan::virtual_gpu {

// Becomes this thread's last error. cudaGetErrorString gives the message, which PyTorch raises.
cudaError_t fail(cudaError_t code, std::string message = {});

// As a GPU does for a kernel, the next call that looks for failures gives it. Returns success.
cudaError_t fail_later(cudaError_t code, const std::string& detail);
// Thrown by a graph's node that has called fail().
struct NodeFailure {
  cudaError_t error;
};

// An error if pending work has failed since the last call.
cudaError_t take_failure();

// For work that needs a real GPU. Also fails the run, as native code often ignores CUDA's errors.
cudaError_t refuse(const std::string& what);
const char* last_message();

}  // namespace streamsan::virtual_gpu
