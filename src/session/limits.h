#pragma once

#include "analysis/race_detector.h"

namespace streamsan {

// A small file can describe far more than fits in memory. Real recordings stay well within these,
// which docs/recording-format.md states.
class RecordingLimits {
 public:
  static constexpr std::size_t kMaxStreams = 4096;  // at one time
  static constexpr std::uint64_t kMaxStackBytes = 16 << 20;
  static constexpr std::uint64_t kMaxMemoryBytes = 4ULL << 30;

  // Before the analysis gets the event. Throws Error past a limit.
  void check(const Event& event, const RaceDetector& analysis);

 private:
  std::vector<std::uint32_t> frame_bytes_;
  std::uint64_t events_ = 0;
  std::uint64_t memory_at_start_ = 0;
};

}  // namespace streamsan
