#include "virtual/runtime/threads.h"

#include <dlfcn.h>
#include <sched.h>

#include <system_error>
#include <thread>
#include <vector>

namespace streamsan::virtual_gpu {
namespace {

struct OpenMp {
  template <class Function>
  Function* find(const char* name) {
    return reinterpret_cast<Function*>(library != nullptr ? dlsym(library, name) : nullptr);
  }
  using Parallel = void(void (*)(void*), void*, unsigned, unsigned);

  void* library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  Parallel* parallel = find<Parallel>("GOMP_parallel");
  int (*max_threads)() = find<int()>("omp_get_max_threads");
};

const OpenMp& open_mp() {
  static const OpenMp kOpenMp;
  return kOpenMp;
}

}  // namespace

unsigned thread_count() {
  if (open_mp().max_threads != nullptr) return open_mp().max_threads();
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_in_parallel(unsigned threads, const std::function<void()>& work) {
  if (threads > 1 && open_mp().parallel != nullptr) {
    // A team of another size than the last would end some threads, and start them again.
    const auto call = [](void* own) { (*static_cast<std::function<void()>*>(own))(); };
    return open_mp().parallel(call, const_cast<std::function<void()>*>(&work), 0, 0);
  }
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < threads) others.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all
  }
  work();
}

}  // namespace streamsan::virtual_gpu
