// A libtorch program reads a tensor that a side stream has yet to write.
#include <ATen/core/Tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDAGuard.h>

int main(int /*count*/, char** arguments) {
  const at::Tensor x = at::zeros({1024}, at::kCUDA);
  c10::cuda::getCurrentCUDAStream().synchronize();
  const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();
  {
    const c10::cuda::CUDAStreamGuard guard(side);
    x.add_(1);  // conflict
  }
  if (std::string_view(arguments[1]) == "fixed") side.synchronize();
  const at::Tensor total = x.sum();  // conflict
  c10::cuda::device_synchronize();
}
