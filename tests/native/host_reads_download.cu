// The host reads pinned memory before the download into it has run.
#include "common.cuh"

int main(int, char** arguments) {
  cudaStream_t stream = new_stream();
  float *host = pinned(), *x = on_device();
  fill<<<kCount / 256, 256, 0, stream>>>(x, 1);
  cudaMemcpyAsync(host, x, kBytes, cudaMemcpyDeviceToHost, stream);  // conflict
  if (is_fixed(arguments)) cudaStreamSynchronize(stream);
  volatile float seen = host[kCount / 2];  // conflict
  return cudaDeviceSynchronize() + (seen > 1);
}
