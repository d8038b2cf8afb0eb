// Runs a saved function that uses the stream ops, and then the same ops from C++.
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDAStream.h>
#include <streamsan/stream_ops.h>
#include <torch/csrc/jit/serialization/import.h>

#include <cstdio>

int main(int /*count*/, char** arguments) try {
  namespace ops = streamsan::ops;
  torch::jit::Module relay = torch::jit::load(arguments[1]);
  const at::Tensor x = at::ones({1024}, at::kCUDA);
  for (int run = 0; run < 4; ++run) {
    const bool waits = std::string_view(arguments[2]) == "fixed";
    (void)relay.forward({x, waits});
  }
  const c10::Stream side = ops::new_stream();
  const auto ready = ops::record_event();
  ops::set_stream(side);
  ops::wait_event(ready);
  const bool is_current = c10::cuda::getCurrentCUDAStream().unwrap() == side;
  std::printf("%d %g\n", static_cast<int>(is_current), x.sum().item<double>());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
