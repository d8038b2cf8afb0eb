#pragma once

#include <utility>
#include <vector>

#include "analysis/order/vector_clock.h"
#include "events/ids.h"

namespace streamsan {

// The order that one thread can rely on: that of its own syncs and waits, and of those that were
// handed off to it.
class Knowledge {
 public:
  [[nodiscard]] const VectorClock& finished() const { return finished_; }

  // Whether `epoch` is before the stream's next launch, or without a stream, before the host.
  [[nodiscard]] bool orders(Epoch epoch, StreamId stream) const {
    if (finished_.includes(epoch)) return true;
    const VectorClock* awaited = awaited_by(stream);
    return awaited != nullptr && awaited->includes(epoch);
  }
  // Adds all that is before the stream's next launch to `clock`.
  void collect(StreamId stream, VectorClock& clock) const {
    clock.acquire(finished_);
    if (const VectorClock* awaited = awaited_by(stream)) clock.acquire(*awaited);
  }

  void add_sync(const VectorClock& work) { finished_.acquire(work); }
  void add_wait(StreamId stream, const VectorClock& work) {
    if (finished_.includes(work)) return;
    const auto known = std::ranges::find(waits_, stream, &Wait::first);
    (known != waits_.end() ? *known : waits_.emplace_back(stream, VectorClock{}))
        .second.acquire(work);
  }
  void acquire(const Knowledge& other) {
    if (&other == this) return;
    add_sync(other.finished_);
    std::erase_if(waits_, [&](const Wait& wait) { return finished_.includes(wait.second); });
    for (const auto& [stream, work] : other.waits_) add_wait(stream, work);
  }
  [[nodiscard]] bool includes(const Knowledge& other) const {
    return finished_.includes(other.finished_) &&
           std::ranges::all_of(other.waits_, [&](const Wait& wait) {
             VectorClock known;
             collect(wait.first, known);
             return known.includes(wait.second);
           });
  }
  void forget(StreamId stream) {
    std::erase_if(waits_, [&](const Wait& wait) { return wait.first == stream; });
  }

 private:
  using Wait = std::pair<StreamId, VectorClock>;

  [[nodiscard]] const VectorClock* awaited_by(StreamId stream) const {
    const auto known = std::ranges::find(waits_, stream, &Wait::first);
    return known != waits_.end() ? &known->second : nullptr;
  }

  VectorClock finished_;
  std::vector<Wait> waits_;
};

}  // namespace streamsan
