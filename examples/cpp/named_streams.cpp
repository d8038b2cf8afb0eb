// Clears a buffer on one stream and copies it on another, with no wait between:
//
//   cmake -S examples/cpp -B build/example -Dstreamsan_DIR="$(streamsan --cmake-dir)"
//   cmake --build build/example && streamsan run -- build/example/named_streams
#include <cuda_runtime_api.h>
#include <streamsan/streamsan.h>

#include <cstdio>

int main() {
  constexpr std::size_t kBytes = 1 << 20;
  void* source = nullptr;
  void* target = nullptr;
  if (cudaMalloc(&source, kBytes) != cudaSuccess || cudaMalloc(&target, kBytes) != cudaSuccess) {
    std::puts("there is no GPU");
    return 0;
  }
  cudaStream_t producer = nullptr;
  cudaStream_t consumer = nullptr;
  cudaStreamCreate(&producer);
  cudaStreamCreate(&consumer);
  streamsan::name(producer, "producer");
  streamsan::name(consumer, "consumer");

  cudaMemsetAsync(source, 0, kBytes, producer);
  cudaMemcpyAsync(target, source, kBytes, cudaMemcpyDeviceToDevice, consumer);
  cudaDeviceSynchronize();
}
