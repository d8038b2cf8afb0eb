#pragma once

#include "base/spin_lock.h"
#include "capture/thread/thread_state.h"

namespace streamsan {

// The lock of one table. Its holder counts as busy, so a signal handler cannot wait for it.
class TableLock {
 public:
  void lock() {
    this_thread().begin_busy();
    lock_.lock();
  }
  void unlock() {
    lock_.unlock();
    this_thread().end_busy();
  }

 private:
  SpinLock lock_;
};

}  // namespace streamsan
