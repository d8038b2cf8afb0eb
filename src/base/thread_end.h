#pragma once

#include <pthread.h>

#include <optional>

namespace streamsan {

// Calls `kDestroy(object)` when this thread ends. Unlike a thread_local destructor, that comes
// after the program's own ones, and never before the exit handlers. Both can still use the GPU.
template <void (*kDestroy)(void*)>
void destroy_at_thread_end(void* object) {
  static const auto kKey = []() -> std::optional<pthread_key_t> {
    pthread_key_t key{};
    if (pthread_key_create(&key, kDestroy) != 0) return std::nullopt;  // the objects leak, no worse
    return key;
  }();
  if (kKey) pthread_setspecific(*kKey, object);
}

}  // namespace streamsan
