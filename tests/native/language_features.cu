// What CUDA C++ kernels commonly use. It prints the name of each feature that gives right values.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <cmath>
#include <cstdio>
#include <cub/block/block_scan.cuh>
#include <vector>

namespace cg = cooperative_groups;

constexpr int kThreads = 256;
__constant__ float factors[2];
__device__ int counter = 5;

__global__ void variables(float* out) {
  if (threadIdx.x == 0) atomicAdd(&counter, 2);
  __syncthreads();
  out[threadIdx.x] = factors[threadIdx.x % 2] * counter;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__global__ void recursion(float* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 8); }

struct Shape {
  __device__ virtual float area(float side) const { return side * side; }
};
struct Triangle : Shape {
  __device__ float area(float side) const override { return side * side / 2; }
};
__global__ void virtual_calls(float* out) {
  Shape square;
  Triangle triangle;
  const Shape* volatile shape = threadIdx.x % 2 != 0 ? &triangle : &square;
  out[threadIdx.x] = shape->area(threadIdx.x);
}

__global__ void mathematics(float* out) {
  const float x = threadIdx.x;
  out[threadIdx.x] = sinf(x * 1e6F) + erff(x / 100) + pow(x, 0.3) + lgammaf(x + 1) / 1000;
}

__global__ void halves(float* out) {
  const __half2 pair = __hmul2(__floats2half2_rn(threadIdx.x, 1), __float2half2_rn(2));
  const __nv_bfloat16 sum = __float2bfloat16(1) + __float2bfloat16(0.5F);
  out[threadIdx.x] = __low2float(pair) + __high2float(pair) + __bfloat162float(sum);
}

__global__ void scan(float* out) {
  using Scan = cub::BlockScan<int, kThreads>;
  __shared__ Scan::TempStorage storage;
  int value = threadIdx.x;
  Scan(storage).InclusiveSum(value, value);
  out[threadIdx.x] = value;
}

__global__ void groups(float* out) {
  __shared__ float copied[kThreads];
  const cg::thread_block block = cg::this_thread_block();
  out[threadIdx.x] =
      cg::reduce(cg::tiled_partition<8>(block), 1.0F * threadIdx.x, cg::plus<float>());
  block.sync();
  cg::memcpy_async(block, copied, out, sizeof copied);
  cg::wait(block);
  out[threadIdx.x] = copied[kThreads - 1 - threadIdx.x];
}

__global__ void grid_barrier(float* out) {
  const cg::grid_group grid = cg::this_grid();
  out[grid.thread_rank()] = grid.thread_rank();
  grid.sync();
  const float other = out[kThreads - 1 - grid.thread_rank()];
  grid.sync();
  out[grid.thread_rank()] = other;
}

__global__ void tensor_cores(float* out) {
  using namespace nvcuda::wmma;
  __shared__ __half left[kThreads], right[kThreads];
  left[threadIdx.x] = threadIdx.x;
  right[threadIdx.x] = threadIdx.x % 17 == 0 ? 2 : 0;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  fragment<matrix_a, 16, 16, 16, __half, row_major> a;
  fragment<matrix_b, 16, 16, 16, __half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 1);
  load_matrix_sync(a, left, 16);
  load_matrix_sync(b, right, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_row_major);
}

__global__ void printing() { printf("%s %d %.1f\n", "printf", 7, 2.5); }

template <class Expected>
void check(const char* name, void (*kernel)(float*), Expected expected, int blocks = 1) {
  float* out = nullptr;
  cudaMalloc(&out, kThreads * sizeof(float));
  void* arguments[] = {&out};
  cudaLaunchCooperativeKernel(kernel, blocks, kThreads / blocks, arguments);
  std::vector<float> values(kThreads);
  bool is_right =
      cudaMemcpy(values.data(), out, kThreads * sizeof(float), cudaMemcpyDefault) == cudaSuccess;
  for (int i = 0; i < kThreads; ++i) is_right &= std::abs(values[i] - expected(i)) < 1e-4;
  std::printf("%s %s\n", name, is_right ? "right" : "wrong");
}

int main() {
  const float given[] = {2, 3};
  cudaMemcpyToSymbol(factors, given, sizeof given);
  check("variables", variables, [](int i) { return i % 2 == 0 ? 14 : 21; });
  check("recursion", recursion, [](int i) { return std::vector{0, 1, 1, 2, 3, 5, 8, 13}[i % 8]; });
  check("virtual calls", virtual_calls, [](int i) { return i * i / (i % 2 + 1.0); });
  check("mathematics", mathematics, [](float x) {
    return std::sin(x * 1e6F) + std::erf(x / 100) + std::pow(x, 0.3) + std::lgamma(x + 1) / 1000;
  });
  check("halves", halves, [](int i) { return 2 * i + 3.5; });
  check("scan", scan, [](int i) { return i * (i + 1) / 2; });
  check("groups", groups, [](int i) { return (kThreads - 1 - i) / 8 * 64 + 28; });
  check("grid barrier", grid_barrier, [](int i) { return kThreads - 1 - i; }, 4);
  check("tensor cores", tensor_cores, [](int i) { return 2 * i + 1; });
  printing<<<1, 1>>>();
  return cudaDeviceSynchronize();
}
