// Stream-ordered memory is freed while another stream still uses it.
#include "common.cuh"

int main(int, char** arguments) {
  cudaStream_t owner = new_stream(), user = new_stream();
  float* x = nullptr;
  cudaMallocAsync(&x, kBytes, owner);
  wait_for(user, owner);
  fill<<<kCount / 256, 256, 0, user>>>(x, 1);            // conflict
  cudaFreeAsync(x, is_fixed(arguments) ? user : owner);  // conflict
  return cudaDeviceSynchronize();
}
