// Stand-ins for the softmax that widens its input, which only CUDA has. Unlike those in Python,
// they can be put off until a collective has given them their input.

#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <torch/library.h>

namespace streamsan::virtual_gpu {
namespace {

template <auto kOp>
at::Tensor widened(const at::Tensor& values, std::int64_t dim, bool half_to_float) {
  return kOp(half_to_float ? values.to(c10::kFloat) : values, dim, false);
}

template <auto kOp>
at::Tensor narrowed(const at::Tensor& grad, const at::Tensor& output, std::int64_t dim,
                    c10::ScalarType input_type) {
  return kOp(grad, output, dim, grad.scalar_type()).to(input_type);
}

}  // namespace

TORCH_LIBRARY(streamsan_native, library) {
  library.def("_softmax", &widened<at::_softmax>);
  library.def("_log_softmax", &widened<at::_log_softmax>);
  library.def("_softmax_backward_data", &narrowed<at::_softmax_backward_data>);
  library.def("_log_softmax_backward_data", &narrowed<at::_log_softmax_backward_data>);
}

}  // namespace streamsan::virtual_gpu
