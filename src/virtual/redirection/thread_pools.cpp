#include "virtual/redirection/thread_pools.h"

#include <dlfcn.h>
#include <torch/csrc/autograd/engine.h>

#include <utility>

namespace streamsan::virtual_gpu {

void release_thread_pool() {
  static auto* const kPause = [] {
    void* openmp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int (*)(int)>(
        openmp != nullptr ? dlsym(openmp, "omp_pause_resource_all") : nullptr);
  }();
  constexpr int kKeepSettings = 1;
  if (kPause != nullptr) kPause(kKeepSettings);
}

void release_thread_pool_after_backward() {
  thread_local int last_pass = -1;
  const int pass = torch::autograd::get_current_graph_task_id();
  if (pass != -1 && std::exchange(last_pass, pass) != pass) {
    torch::autograd::Engine::get_default_engine().queue_callback(&release_thread_pool);
  }
}

}  // namespace streamsan::virtual_gpu
