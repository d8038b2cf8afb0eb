#pragma once

// Which pinned memory is guarded, and when: what the program has raw pointers to, or all of it with
// --guard-host, from each launch that uses it until the host has waited for that.

#include "capture/recorder.h"

namespace streamsan {

// These three need the recorder's lock. The last two follow the event that they are given.
inline bool has_guarded_memory(const Recorder& recorder) {
  return recorder.host_guard.watches_any() || recorder.session->options().guard_host;
}
void guard_launch(Recorder& recorder, const Launched& launch);
void guard_replay(Recorder& recorder, const GraphLaunched& replay);

// The program has got a raw pointer to the pinned memory, which may be in use already.
void guard_exported(Range range) noexcept;

}  // namespace streamsan
