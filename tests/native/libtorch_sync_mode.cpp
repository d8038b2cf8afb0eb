// Prints what the sync modes make of a libtorch program's calls.
#include <ATen/core/Tensor.h>
#include <ATen/ops/rand.h>
#include <c10/cuda/CUDAFunctions.h>
#include <streamsan/sync_mode.h>

#include <cstdio>
#include <thread>

namespace {

template <class Call>
void attempt(const char* name, Call&& call) try {
  {
    const streamsan::SyncModeGuard guard(streamsan::SyncMode::error, true);
    call();
  }
  std::printf("%s: passed\n", name);
} catch (const streamsan::SyncError& error) {
  std::printf("%s: %s\n", name, error.what());
}

}  // namespace

int main() try {
  const at::Tensor x = at::rand({1024}, at::kCUDA).requires_grad_();
  const at::Tensor loss = x.masked_scatter(x.gt(0.5), x).sum();
  attempt("add", [&] { (void)x.add(x); });
  attempt("nonzero", [&] { (void)x.nonzero(); });
  attempt("explicit", [] { c10::cuda::device_synchronize(); });
  attempt("other thread", [&] { std::thread([&] { (void)x.nonzero(); }).join(); });
  attempt("backward", [&] { loss.backward(); });
  streamsan::set_sync_mode(streamsan::SyncMode::warn);
  (void)x.cpu();
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
