#pragma once

#include <map>
#include <utility>

#include "analysis/order/vector_clock.h"
#include "events/ids.h"

namespace streamsan {

// What each line of each thread has synced with or waited for. It decides no verdict: it names the
// call that ordered two accesses by luck.
class SyncLog {
 public:
  struct Call {
    ThreadId thread{};
    StreamId waiter{};  // none for a sync
    StackId stack{};

    auto operator<=>(const Call&) const = default;
  };

  void add(const Call& call, const VectorClock& work) {
    if (entries_.size() >= kCallsKept) {
      std::erase_if(entries_, [&](const auto& entry) {
        return entry.second.last_use + kCallsKept / 2 < uses_;
      });
    }
    Entry& entry = entries_[call];
    entry.work.acquire(work);
    entry.last_use = ++uses_;
  }

  // The latest call of another thread than `thread` that covers `epoch`. One that acts on `stream`
  // directly comes first. Null if it has been forgotten.
  [[nodiscard]] const Call* find(Epoch epoch, ThreadId thread, StreamId stream) const {
    const Call* best = nullptr;
    std::pair<bool, std::uint64_t> best_rank;
    for (const auto& [call, entry] : entries_) {
      const std::pair rank(!is_set(call.waiter) || call.waiter == stream, entry.last_use);
      if (call.thread == thread || !entry.work.includes(epoch) || rank < best_rank) continue;
      best = &call;
      best_rank = rank;
    }
    return best;
  }

 private:
  static constexpr std::size_t kCallsKept = 1024;

  struct Entry {
    VectorClock work;
    std::uint64_t last_use = 0;
  };

  std::map<Call, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace streamsan
