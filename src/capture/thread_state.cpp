#include "capture/thread_state.h"

#include <pthread.h>

#include <atomic>

#include "capture/recorder.h"

namespace streamsan {
namespace {

// A plain pointer with a pthread destructor: the program's own thread_local destructors can still
// free tensors, and they run before that one.
thread_local ThreadState* current = nullptr;

void destroy(void* state) {
  with_recorder([](Recorder& recorder, ThreadState& thread) {
    for (const StreamId stream : recorder.handles.take_streams_of(thread.id)) {
      recorder.emit(StreamDestroyed{stream});
    }
  });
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
  current = new ThreadState{.id = ThreadId{++threads}};
  pthread_setspecific(kKey, current);
  return *current;
}

}  // namespace

ThreadState& this_thread() {
  ThreadState* state = current;
  return state != nullptr ? *state : create();
}

}  // namespace streamsan
