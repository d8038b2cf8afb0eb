// Two kernels are given one buffer, and declare which half each of them writes.
#include <streamsan/streamsan.h>

#include "common.cuh"

int main(int, char** arguments) {
  cudaStream_t first = new_stream(), second = new_stream();
  streamsan::name(first, "first");
  float* x = on_device();
  float* upper = x + kCount / 2 - (is_fixed(arguments) ? 0 : 1);
  {
    streamsan::Declaration touched("lower", {streamsan::writes(x, kBytes / 2)});
    fill<<<kCount / 512, 256, 0, first>>>(x, 1);  // conflict
  }
  streamsan::Declaration touched("upper", {streamsan::writes(upper, kBytes / 2)});
  fill<<<kCount / 512, 256, 0, second>>>(upper, 2);  // conflict
  return cudaDeviceSynchronize();
}
