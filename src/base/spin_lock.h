#pragma once

#include <atomic>

#include "base/backoff.h"

namespace streamsan {

// For a few table lookups. A contended std::mutex costs both threads a system call.
class SpinLock {
 public:
  void lock() {
    for (Backoff backoff; is_locked_.exchange(true, std::memory_order_acquire);) {
      while (is_locked_.load(std::memory_order_relaxed)) backoff.wait();
    }
  }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_locked_{false};
};

}  // namespace streamsan
