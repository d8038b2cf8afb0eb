#pragma once

#include <chrono>
#include <thread>

namespace streamsan {

// Waits for another thread without making that thread pay for a wake-up. Most waits end within a
// microsecond, which is less than a system call takes.
class Backoff {
 public:
  // Whether wait() still makes no system call. That lasts for some microseconds.
  [[nodiscard]] bool is_spinning() const { return rounds_ < kSpins; }

  void wait() {
    if (is_spinning()) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    } else if (rounds_ < kSpins + kYields) {
      std::this_thread::yield();
    } else {
      return std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    ++rounds_;
  }

 private:
  static constexpr int kSpins = 128;
  static constexpr int kYields = 16;

  int rounds_ = 0;
};

}  // namespace streamsan
