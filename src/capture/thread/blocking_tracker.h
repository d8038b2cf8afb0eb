#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "events/events.h"

namespace streamsan {

// A thread's latest calls that block or may block. A call key is the same for the driver calls of
// one op, or else of one Python instruction.
class BlockingTracker {
 public:
  struct Copy {
    Blocker blocker = Blocker::download;
    std::uint64_t call_key = 0;
    bool is_unreported = false;
  };

  void begin_call(std::uint64_t now) { began_ = now; }
  // Returns the nanoseconds since begin_call(), or zero if that was not called.
  std::uint64_t end_call(std::uint64_t now) {
    const std::uint64_t began = std::exchange(began_, 0);
    return began != 0 ? now - std::min(began, now) : 0;
  }

  void begin_sync(Blocker sync) { sync_ = sync; }
  [[nodiscard]] Blocker sync() const { return sync_; }

  // For a copy between host and device.
  void note_copy(Copy copy) { copy_ = copy; }
  // The latest one, unless a sync has taken it already.
  std::optional<Copy> take_copy() { return std::exchange(copy_, {}); }

  // Returns whether this and the previous call that blocked are both hidden, and have one key.
  bool note_blocked(std::uint64_t call_key, bool is_hidden) {
    const bool is_repeat = is_hidden && was_hidden_ && call_key == call_key_;
    call_key_ = call_key;
    was_hidden_ = is_hidden;
    return is_repeat;
  }
  [[nodiscard]] bool was_hidden() const { return was_hidden_; }

 private:
  std::uint64_t began_ = 0;
  Blocker sync_ = Blocker::stream_sync;
  std::optional<Copy> copy_;
  std::uint64_t call_key_ = 0;
  bool was_hidden_ = false;
};

}  // namespace streamsan
