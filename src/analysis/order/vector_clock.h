#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace streamsan {

// A stream's place in every clock. Slots are reused, so clocks stay as short as the streams alive.
enum class Slot : std::uint32_t {};

// One launch: the `epoch`th in its slot.
struct Moment {
  std::uint64_t epoch = 0;
  Slot slot{};
};

class VectorClock {
 public:
  [[nodiscard]] bool includes(Moment moment) const {
    const auto index = static_cast<std::size_t>(moment.slot);
    return index < epochs_.size() && moment.epoch <= epochs_[index];
  }

  [[nodiscard]] bool includes(const VectorClock& other) const {
    for (std::size_t i = 0; i < other.epochs_.size(); ++i) {
      if (other.epochs_[i] > (i < epochs_.size() ? epochs_[i] : 0)) return false;
    }
    return true;
  }

  void set(Moment moment) {
    const auto index = static_cast<std::size_t>(moment.slot);
    if (index >= epochs_.size()) epochs_.resize(index + 1);
    epochs_[index] = moment.epoch;
  }

  void acquire(const VectorClock& other) {
    if (other.epochs_.size() > epochs_.size()) epochs_.resize(other.epochs_.size());
    for (std::size_t i = 0; i < other.epochs_.size(); ++i) {
      epochs_[i] = std::max(epochs_[i], other.epochs_[i]);
    }
  }

  // Keeps what both include.
  void intersect(const VectorClock& other) {
    epochs_.resize(std::min(epochs_.size(), other.epochs_.size()));
    for (std::size_t i = 0; i < epochs_.size(); ++i) {
      epochs_[i] = std::min(epochs_[i], other.epochs_[i]);
    }
  }

  void clear() { epochs_.clear(); }

 private:
  std::vector<std::uint64_t> epochs_;
};

}  // namespace streamsan
