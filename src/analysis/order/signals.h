#pragma once

#include <deque>
#include <map>
#include <vector>

#include "analysis/order/ordering.h"

namespace streamsan {

// Ordering by words of memory, which streams write and wait for.
class Signals {
 public:
  explicit Signals(Ordering& ordering) : ordering_(ordering) {}

  void apply(const ValueWritten& event);
  // Returns whether it is known what ends the wait.
  bool apply(const ValueWaited& event);
  // Other work that writes a word leaves its value unknown.
  void note_launch(std::span<const Access> accesses, Epoch epoch) {
    if (!words_.empty()) forget_values(accesses, epoch);
  }
  void apply(const Released& event);

  // Whether an open wait may order `earlier` and the work at `clock`, in either direction.
  bool may_order(Epoch earlier, const VectorClock& clock);

 private:
  static constexpr std::size_t kWritesKept = 1024;

  struct Write {
    std::optional<std::uint64_t> value;
    Epoch epoch;
    VectorClock clock;
  };
  // One whose signal has yet to be queued, or is not sent by a stream.
  struct OpenWait {
    ValueWaited event;
    Epoch epoch;
  };

  void add_write(std::deque<Write>& writes, Write write);
  void forget_values(std::span<const Access> accesses, Epoch epoch);
  void drop_ended_waits();

  Ordering& ordering_;
  std::map<Address, std::deque<Write>> words_;
  std::vector<OpenWait> open_waits_;
};

}  // namespace streamsan
