#pragma once

#include "capture/thread/thread_state.h"
#include "events/frame.h"

namespace streamsan {

// Reads the calling thread's frames of one language. It is called inside driver and allocator
// callbacks, so it must take no lock, least of all the GIL.
class StackProvider {
 public:
  virtual ~StackProvider() = default;
  // A cheap hash of the frames; zero if there are none.
  virtual std::uint64_t fingerprint(bool inside_op) = 0;
  // The same for the innermost frame alone.
  virtual std::uint64_t innermost_fingerprint() { return fingerprint(false); }
  virtual void append_frames(bool inside_op, Stack& stack) = 0;
};

// Innermost first.
enum class Language : std::uint8_t { native, torchscript, python };

// The provider must outlive every thread. Null removes it.
void set_stack_provider(Language language, StackProvider* provider);

StackId capture_stack(ThreadState& thread);

// These need no session.
std::uint64_t stack_fingerprint(const ThreadState& thread);
// Slow. Only the frames up to the site are marked as internal or not.
Stack current_frames(ThreadState& thread);

bool has_python();
bool has_python_frames();

}  // namespace streamsan
