#include "capture/thread/thread_state.h"

#include <atomic>

#include "base/thread_end.h"

namespace streamsan {
namespace {

thread_local ThreadState* current = nullptr;

std::atomic<void (*)()> end_handler{nullptr};

void destroy(void* state) {
  if (const auto handler = end_handler.load()) handler();
  current = nullptr;
  delete static_cast<ThreadState*>(state);
}

ThreadState& create() {
  static std::atomic<std::uint32_t> threads{0};
  current = new ThreadState(ThreadId{++threads});
  destroy_at_thread_end<&destroy>(current);
  return *current;
}

}  // namespace

ThreadState& this_thread() {
  ThreadState* state = current;
  return state != nullptr ? *state : create();
}

void on_thread_end(void (*handler)()) { end_handler = handler; }

}  // namespace streamsan
