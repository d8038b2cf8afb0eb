#pragma once

#include <cuda_runtime.h>

#include <string_view>

constexpr int kCount = 1 << 16;
constexpr size_t kBytes = kCount * sizeof(float);

__global__ void fill(float* values, float value) { values[blockIdx.x * 256 + threadIdx.x] = value; }

__global__ void copy(const float* from, float* to) {
  to[blockIdx.x * 256 + threadIdx.x] = from[blockIdx.x * 256 + threadIdx.x];
}

inline bool is_fixed(char** arguments) { return std::string_view(arguments[1]) == "fixed"; }

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

inline float* on_device() {
  float* values = nullptr;
  cudaMalloc(&values, kBytes);
  return values;
}

inline float* pinned() {
  float* values = nullptr;
  cudaMallocHost(&values, kBytes);
  return values;
}

inline void wait_for(cudaStream_t waiter, cudaStream_t target) {
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  cudaEventRecord(event, target);
  cudaStreamWaitEvent(waiter, event);
  cudaEventDestroy(event);
}
