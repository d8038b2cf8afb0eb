// The two ways in which `streamsan run` gets into a program without a rebuild. The preloaded
// library calls streamsan_interpose. The driver calls InitializeInjection as it starts, if
// CUDA_INJECTION64_PATH names this library: that is for CUPTI, and catches a process that got
// around the interposer.

#include <dlfcn.h>

#include <atomic>

#include "capture/native_start.h"
#include "capture/results.h"
#include "cuda/calls/driver_probe.h"
#include "cuda/calls/wrappers.h"
#include "cuda/cupti/libtorch.h"
#include "cuda/cupti/observer.h"
#include "cuda/exact/measurer.h"
#include "cuda/interposer/linked_libraries.h"
#include "cuda/interposer/lookups.h"
#include "cuda/interposer/preload.h"
#include "cuda/interposer/tools.h"
#include "cuda/nccl/nccl_hooks.h"
#include "cuda/provoke/provoker.h"

namespace streamsan::cuda {
namespace {

std::atomic<const StreamsanPreload*> preloaded{nullptr};
// So the driver may be started by a call that is not wrapped, and yet not the program's.
std::atomic<bool> tools_use_driver{false};

void start_process(void (*observe)(const Options&)) {
  start_from_environment(observe, [] { call_torch_part("streamsan_attach_to_libtorch"); });
}

void cover_new_libraries() {
  if (interposition() != Interposition::replaced) redirect_new_imports(*preloaded.load());
}

void start_with_interposer() {
  start_process([](const Options& options) {
    use_driver_probe(nullptr);
    cover_new_libraries();
    if (!options.provoke.empty()) start_provoking(options);
    if (options.exact) start_measuring(options);
  });
}

void start_with_cupti() {
  if (tools_use_driver || !replace_interposition()) return;
  start_process([](const Options& options) {
    start_observing(options.cupti_path);
    hook_nccl_imports();
    if (options.exact || !options.provoke.empty())
      add_problem("--exact and --provoke do nothing in a process that has lost LD_PRELOAD");
  });
}

void* wrap_for_caller(const char* name, void* function, const void* caller) {
  if (Dl_info module{}; dladdr(caller, &module) != 0) {
    const std::string_view path = module.dli_fname;
    if (!is_program(path.substr(path.rfind('/') + 1))) {
      tools_use_driver = true;
      return function;
    }
  }
  return wrap_function(name, function, function);
}

}  // namespace
}  // namespace streamsan::cuda

extern "C" const StreamsanInterposer* streamsan_interpose(const StreamsanPreload* preload) {
  using namespace streamsan::cuda;
  static constexpr StreamsanInterposer kInterposer{&wrap_for_caller, &wrap_function, &count_call,
                                                   &cover_new_libraries};
  if (preloaded == nullptr) preloaded = new StreamsanPreload(*preload);
  use_counting_stubs(preload->counting_stub);
  await_first_call(&start_with_interposer);
  return &kInterposer;
}

extern "C" void* streamsan_wrap_nccl(const char* name, void* function) {
  return streamsan::cuda::wrap_nccl_function(name, function);
}

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  streamsan::cuda::start_with_cupti();
  return 1;
}
