#pragma once

// --guard-host: turns the page faults on guarded memory into host accesses.

#include "recorder/recorder.h"

namespace streamsan {

// Guards the pinned side of the stream's latest copy. Call with the recorder's lock.
void guard_copy(Recorder& recorder, StreamId stream, const Footprint& pinned, Mode mode);

// Lets the virtual GPU reach the range while this lives.
class GuardSuspension {
 public:
  explicit GuardSuspension(Range range);
  GuardSuspension(const GuardSuspension&) = delete;
  GuardSuspension& operator=(const GuardSuspension&) = delete;
  ~GuardSuspension();

 private:
  Range range_;
};

}  // namespace streamsan
