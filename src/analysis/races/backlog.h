#pragma once

#include <variant>
#include <vector>

#include "analysis/races/race_checker.h"

namespace streamsan {

// While a single stream has work in flight, nothing can race. Its launches and allocations then
// wait here: a batch is far kinder to the caches, and a sync makes most of it needless.
class Backlog {
 public:
  [[nodiscard]] bool empty() const { return steps_.empty(); }
  [[nodiscard]] bool is_full() const { return steps_.size() + accesses_.size() >= kCapacity; }

  void add(const Launched& event, const Actor& actor) {
    steps_.emplace_back(Launch{actor, event.accesses.size(), event.op_accesses()});
    accesses_.insert(accesses_.end(), event.accesses.begin(), event.accesses.end());
    last_launch_ = actor.epoch;
  }
  void add(const Allocated& event, std::uint64_t sequence) {
    steps_.emplace_back(Allocation{event, sequence});
  }
  void add(const FreeRequested& event, ThreadId thread) {
    steps_.emplace_back(Free{event, thread});
  }
  void add(const FreeCompleted& event) { steps_.emplace_back(event); }

  // `stream` is the one that all the launches are on.
  void drain_into(RaceChecker& checker, StreamId stream);

 private:
  static constexpr std::size_t kCapacity = 1 << 14;

  struct Launch {
    Actor actor;
    std::size_t accesses;
    std::size_t first_pointer;
  };
  struct Allocation {
    Allocated event;
    std::uint64_t sequence;
  };
  struct Free {
    FreeRequested event;
    ThreadId thread;
  };
  using Step = std::variant<std::monostate, Launch, Allocation, Free, FreeCompleted>;

  // For work that all threads know to be finished: keeps only the blocks that came or went for
  // good.
  void keep_net_effect();

  std::vector<Step> steps_;
  std::vector<Access> accesses_;
  HashMap<Address, std::size_t> new_blocks_;  // by their steps
  Epoch last_launch_;
};

}  // namespace streamsan
