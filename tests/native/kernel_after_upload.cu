// The default stream is ordered with blocking streams only.
#include "common.cuh"

int main(int, char** arguments) {
  cudaStream_t upload = new_stream(is_fixed(arguments) ? cudaStreamDefault : cudaStreamNonBlocking);
  float *host = pinned(), *x = on_device(), *y = on_device();
  cudaMemcpyAsync(x, host, kBytes, cudaMemcpyHostToDevice, upload);  // conflict
  copy<<<kCount / 256, 256>>>(x, y);                                 // conflict
  return cudaDeviceSynchronize();
}
