// Each thread has a default stream of its own, and joining a thread does not wait for it.
// Built with --default-stream per-thread.
#include <thread>

#include "common.cuh"

int main(int, char** arguments) {
  float *x = on_device(), *y = on_device();
  std::thread([&] {
    cudaMemsetAsync(x, 0, kBytes);  // conflict
    if (is_fixed(arguments)) cudaStreamSynchronize(nullptr);
  }).join();
  cudaMemcpyAsync(y, x, kBytes, cudaMemcpyDeviceToDevice);  // conflict
  return cudaDeviceSynchronize();
}
