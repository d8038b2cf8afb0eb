#pragma once

#include <optional>
#include <vector>

#include "base/hash_map.h"
#include "events/events.h"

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

  struct DeviceSync {
    DeviceIndex device = 0;
    StackId stack{};
    std::uint64_t sequence = 0;
  };

  // A sync's device is known when it begins, and its line when it ends.
  void begin(const SyncBegan& sync) {
    if (sync.target == SyncTarget::device) begun_ = sync;
  }
  void end(const SyncEnded& sync, std::uint64_t sequence) {
    if (!begun_ || begun_->thread != sync.thread) return;
    if (!sync.hidden) device_sync_ = {static_cast<DeviceIndex>(begun_->id), sync.stack, sequence};
    begun_.reset();
  }
  [[nodiscard]] const DeviceSync& latest_device_sync() const { return device_sync_; }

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
  std::optional<SyncBegan> begun_;
  DeviceSync device_sync_;
};

}  // namespace streamsan
