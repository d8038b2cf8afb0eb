#pragma once

#include "analysis/race_detector.h"
#include "session/options.h"

namespace streamsan {

// Protects the pages of pinned memory while work that uses them is in flight. The session gives it
// the events that begin and end such work, after the detector has had them.
class PageGuard {
 public:
  virtual ~PageGuard() = default;
  // Returns the number of accesses that it should have guarded, and could not.
  virtual std::size_t follow(const Event& event, RaceDetector& detector,
                             const Options& options) = 0;
};

}  // namespace streamsan
