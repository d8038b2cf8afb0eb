#pragma once

#include <vector>

#include "base/hash_map.h"
#include "events/ids.h"

namespace streamsan {

// The latest waits of each stream and of the host. They decide no verdict: they explain a race by
// the wait that was meant to prevent it.
class WaitLog {
 public:
  struct Wait {
    StreamId target{};  // none for an event that was never recorded
    StackId waited_at{};
    StackId recorded_at{};
    std::uint64_t sequence = 0;
  };

  // The host is the waiter without an id.
  void add(StreamId waiter, const Wait& wait) {
    std::vector<Wait>& waits = waits_[waiter];
    auto entry = std::ranges::find(waits, wait.target, &Wait::target);
    if (entry == waits.end() && waits.size() == kTargetsKept) {
      entry = std::ranges::min_element(waits, {}, &Wait::sequence);
    }
    (entry == waits.end() ? waits.emplace_back() : *entry) = wait;
  }

  void forget(StreamId waiter) { waits_.erase(waiter); }

  // The latest wait after `sequence` whose target passes the test.
  template <class Test>
  [[nodiscard]] const Wait* latest_since(std::uint64_t sequence, StreamId waiter,
                                         Test&& test) const {
    const Wait* latest = nullptr;
    if (const auto* waits = lookup(waits_, waiter)) {
      for (const Wait& wait : *waits) {
        if (wait.sequence <= sequence || !test(wait.target)) continue;
        latest = &wait;
        sequence = wait.sequence;
      }
    }
    return latest;
  }

 private:
  static constexpr std::size_t kTargetsKept = 16;

  HashMap<StreamId, std::vector<Wait>> waits_;
};

}  // namespace streamsan
