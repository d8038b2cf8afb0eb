#pragma once

#include <vector>

#include "virtual/executor/machine/lanes.h"

namespace streamsan::executor {

class Block;
class GlobalMemory;
struct Job;

// Up to 32 threads. Lanes that have branched apart run as groups, the one at the earliest op first,
// which lets them meet again where their paths join.
class Warp {
 public:
  enum class Pause : std::uint8_t { exited, at_barrier, preempted };
  struct Votes {
    std::uint32_t in_favour = 0;
    std::uint32_t cast = 0;
  };

  Warp(const Job& job, Block& block, GlobalMemory& memory, unsigned index);

  void start(const std::array<std::uint32_t, 3>& block_index);
  Pause run();
  void pass_barrier(Votes votes);

  [[nodiscard]] bool has_exited() const { return alive_ == 0; }
  // Null unless it has paused at one.
  [[nodiscard]] const Op* barrier() const { return barrier_; }
  // Of those at the barrier.
  [[nodiscard]] unsigned first_lane() const { return std::countr_zero(parked_.front().lanes); }
  // Whether it was last preempted in a loop that polls memory.
  [[nodiscard]] bool was_polling() const { return was_polling_; }
  [[nodiscard]] std::string_view register_bytes() const;

  // The rest is for handlers.

  template <class Value>
  [[nodiscard]] Lanes<Stored<Value>>& lanes(Slot slot) const {
    return *reinterpret_cast<Lanes<Stored<Value>>*>(const_cast<Row*>(&rows_[slot]));
  }

 private:
  struct alignas(64) Row {
    Lanes<std::uint32_t> words;
  };
  std::vector<Row> rows_;

 public:
  LaneMask mask = 0;  // the lanes that the running op is for
  const Job& job;
  Block& block;
  GlobalMemory& memory;
  const unsigned index;
  Votes barrier_votes;
  std::uint64_t clock_reads = 0;
  Lanes<std::vector<std::uint64_t>> saved_registers;

 private:
  enum class Wait : std::uint8_t { none, lanes, barrier };
  struct Group {
    const Op* next;
    LaneMask lanes;
    Wait wait = Wait::none;
  };

  void fill(Slot slot, const Preset& preset, const std::array<std::uint32_t, 3>& block_index);
  const Op* select_group();
  static void run_group(Warp& warp, const Op& first);
  void run_for(LaneMask lanes, const Op& op);
  const Op* follow(const Op& op, LaneMask taken);
  void jump(const Op& op, LaneMask taken);
  void park(const Op* next, LaneMask lanes, Wait wait = Wait::none) {
    if (lanes != 0) parked_.push_back({next, lanes, wait});
  }

  LaneMask alive_ = 0;
  LaneMask active_ = 0;
  std::vector<Group> parked_;
  const Op* meeting_ = nullptr;      // where the running group catches up with the next
  const Op* passed_over_ = nullptr;  // groups up to here let the later ones have a turn
  const Op* barrier_ = nullptr;
  std::int32_t budget_ = 0;
  bool was_polling_ = false;
};

}  // namespace streamsan::executor
