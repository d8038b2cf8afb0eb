#pragma once

// Warns of or forbids the calls that block the host, in any library. These need no `streamsan run`.

#include <memory>
#include <stdexcept>

namespace streamsan {

enum class SyncMode : unsigned char { allow = 0, warn = 1, error = 2 };

class SyncError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For all threads without a guard. `allow_explicit` lets calls of synchronize through. Throws
// std::runtime_error if the driver cannot be observed.
void set_sync_mode(SyncMode mode, bool allow_explicit = false);
SyncMode get_sync_mode();

// A sync cannot fail where it happens. So a warning goes to stderr at once, and an error waits for
// this call or for the end of the guard.
void throw_sync_errors();

// Sets the mode of this thread, and of the backward passes that it starts.
class SyncModeGuard {
 public:
  explicit SyncModeGuard(SyncMode mode, bool allow_explicit = false);
  SyncModeGuard(const SyncModeGuard&) = delete;
  SyncModeGuard& operator=(const SyncModeGuard&) = delete;
  // Throws SyncError, unless another exception is on its way.
  ~SyncModeGuard() noexcept(false);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace streamsan
