#include "capture/thread/thread_state.h"

#include <pthread.h>

#include <atomic>

namespace streamsan {
namespace {

// A plain pointer with a pthread destructor: the program's own thread_local destructors can still
// free tensors, and they run before that one.
thread_local ThreadState* current = nullptr;

std::atomic<void (*)()> end_handler{nullptr};

void destroy(void* state) {
  if (const auto handler = end_handler.load()) handler();
  current = nullptr;
  delete static_cast<ThreadState*>(state);
}

ThreadState& create() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    pthread_key_create(&key, &destroy);
    return key;
  }();
  static std::atomic<std::uint32_t> threads{0};
  current = new ThreadState(ThreadId{++threads});
  pthread_setspecific(kKey, current);
  return *current;
}

}  // namespace

ThreadState& this_thread() {
  ThreadState* state = current;
  return state != nullptr ? *state : create();
}

void on_thread_end(void (*handler)()) { end_handler = handler; }

}  // namespace streamsan
