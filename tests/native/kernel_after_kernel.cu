// A kernel reads what another stream's kernel has yet to write.
#include "common.cuh"

int main(int, char** arguments) {
  cudaStream_t producer = new_stream(), consumer = new_stream();
  float *x = on_device(), *y = on_device();
  fill<<<kCount / 256, 256, 0, producer>>>(x, 1);  // conflict
  if (is_fixed(arguments)) wait_for(consumer, producer);
  copy<<<kCount / 256, 256, 0, consumer>>>(x, y);  // conflict
  return cudaDeviceSynchronize();
}
