#pragma once

// Decides whose hand-offs are all seen, and tells the analysis. Any other thread is taken to hand
// off to every thread all the time, so it causes no hazard.

#include <cstdint>
#include <vector>

#include "capture/thread/thread_state.h"

namespace streamsan {

// Where futures and collectives leave their results. Native code chains them out of sight, so they
// all count as one object.
inline constexpr HandOffId kNativeFutures{1};

// For the threads that are running already, by the kernel's ids. Only the first call counts.
void follow_running_threads(std::vector<std::uint64_t> ids);
// Threads of this name take their work from a queue that is not seen, and complete native futures.
void set_server_name(const char* name);
[[nodiscard]] bool has_servers();
// For a program that turns out to hand off in ways that are not seen.
void stop_following_threads();

namespace detail {
void assign_role(ThreadState& thread);
}  // namespace detail

// Call before anything that depends on the thread's role, which each session assigns anew.
inline void ensure_role(ThreadState& thread) {
  if (!thread.hand_offs.has_role()) detail::assign_role(thread);
}

// Passes what a thread knows to one that it starts.
class ThreadStart {
 public:
  // In the parent.
  ThreadStart() noexcept;
  // In the new thread, first of all.
  void begin() const noexcept;
  // In the parent, if there is no new thread.
  void cancel() const noexcept;

 private:
  ThreadStartId id_{};
  std::uint64_t period_ = 0;
};

// While a thread is in a pool, it hands off to and from all other members all the time.
void enter_pool(ThreadState& thread, HandOffId pool);
void leave_pool(ThreadState& thread);

}  // namespace streamsan
