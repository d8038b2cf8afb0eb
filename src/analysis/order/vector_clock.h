#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace streamsan {

// A stream's place in every clock. Slots are reused, so clocks stay as short as the streams alive.
enum class Slot : std::uint32_t {};

// One launch: the `time`th in its slot.
struct Epoch {
  std::uint64_t time = 0;
  Slot slot{};
};

class VectorClock {
 public:
  [[nodiscard]] bool includes(Epoch epoch) const {
    const auto index = static_cast<std::size_t>(epoch.slot);
    return index < times_.size() && epoch.time <= times_[index];
  }

  [[nodiscard]] bool includes(const VectorClock& other) const {
    for (std::size_t i = 0; i < other.times_.size(); ++i) {
      if (other.times_[i] > (i < times_.size() ? times_[i] : 0)) return false;
    }
    return true;
  }

  void set(Epoch epoch) {
    const auto index = static_cast<std::size_t>(epoch.slot);
    if (index >= times_.size()) times_.resize(index + 1);
    times_[index] = epoch.time;
  }

  void acquire(const VectorClock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    for (std::size_t i = 0; i < other.times_.size(); ++i) {
      times_[i] = std::max(times_[i], other.times_[i]);
    }
  }

  // Keeps what both include.
  void intersect(const VectorClock& other) {
    times_.resize(std::min(times_.size(), other.times_.size()));
    for (std::size_t i = 0; i < times_.size(); ++i) {
      times_[i] = std::min(times_[i], other.times_[i]);
    }
  }

  [[nodiscard]] bool empty() const { return times_.empty(); }
  void clear() { times_.clear(); }

 private:
  std::vector<std::uint64_t> times_;
};

// How far the host has come.
struct HostClocks {
  const VectorClock& any_thread;    // what one thread or another has waited for
  const VectorClock& every_thread;  // what they all know of, so that it can be forgotten
};

}  // namespace streamsan
