#pragma once

#include "capture/host_guard/host_guard.h"
#include "capture/table_lock.h"
#include "capture/thread/thread_state.h"
#include "session/page_guard.h"

namespace streamsan {

// Which pinned memory is guarded, and when: what the program has raw pointers to, or all of it with
// --guard-host, from each launch that uses it until the host has waited for that. Thread-safe.
class PinnedGuards final : public PageGuard {
 public:
  std::size_t follow(const Event& event, RaceDetector& detector, const Options& options) override;

  // Whether a new pointer to the range would change nothing.
  bool already_guards(Range range);
  // The program's pointers to the range are gone. Also lifts its guards.
  void forget(Range range);
  void lift_all();

  // As HostGuard's.
  HostGuard::Opening open_for(Range touched, Mode mode);
  void hold_open(Range buffer, Mode mode);
  void let_close(Range buffer, Mode mode);
  Range suspend(Range range);
  void restore(Range range);

  TableLock& lock_for_fork() { return lock_; }

 private:
  // Returns false if it should have guarded the access, and could not. Call with the lock.
  bool guard(const Access& access, Epoch work, const Options& options);

  TableLock lock_;
  HostGuard pages_;
};

PinnedGuards& pinned_guards();

// The program has got a raw pointer to the pinned memory, which may be in use already.
void guard_exported(Range range, ThreadState& thread);

}  // namespace streamsan
