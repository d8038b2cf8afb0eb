#pragma once

#include <csignal>

namespace streamsan {

// Keeps signals from this thread while it lives. A thread that starts meanwhile never gets them.
class SignalsBlocked {
 public:
  explicit SignalsBlocked(const sigset_t& signals = all()) {
    pthread_sigmask(SIG_BLOCK, &signals, &former_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &former_, nullptr); }

 private:
  static sigset_t all() {
    sigset_t signals;
    sigfillset(&signals);
    return signals;
  }

  sigset_t former_{};
};

}  // namespace streamsan
