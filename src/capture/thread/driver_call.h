#pragma once

#include "events/events.h"

namespace streamsan {

// The thread's latest call of the driver, for the timeline.
class DriverCall {
 public:
  void begin(std::uint64_t now) { began_ = now; }
  // CUPTI's number for the call, by which it later gives the work's times.
  void set_correlation(std::uint32_t correlation) { correlation_ = correlation; }

  [[nodiscard]] ClockRead read_clock(ThreadId thread, std::uint64_t now) const {
    return {thread, now, correlation_, began_ != 0 && began_ < now ? now - began_ : 0};
  }

 private:
  std::uint64_t began_ = 0;
  std::uint32_t correlation_ = 0;
};

}  // namespace streamsan
