#pragma once

#include <atomic>
#include <cstdint>

namespace streamsan {

// What the capture is asked to do. Every hook reads this, so it takes no lock.
class Switches {
 public:
  enum Switch : std::uint8_t {
    session = 1,
    sync_mode = 2,  // of the process or of any thread
    timeline = 4,
    real_times = 8,
    guards = 16,     // pinned memory may be guarded
    guard_all = 32,  // all of it is
    cuda_used = 64,
  };

  [[nodiscard]] bool any(unsigned switches) const {
    return (bits_.load(std::memory_order_acquire) & switches) != 0;
  }
  void turn_on(unsigned switches) { bits_ |= switches; }
  void turn_off(unsigned switches) { bits_ &= ~switches; }

 private:
  std::atomic<unsigned> bits_{0};
};

extern Switches switches;

}  // namespace streamsan
