#pragma once

// What the checker finds, still as ids. Turning these into words is kept off the hot path.

#include "analysis/order/ordering.h"
#include "analysis/order/wait_log.h"
#include "analysis/races/history.h"

namespace streamsan {

struct Race {
  const PastAccess& earlier;
  const Actor& actor;
  const Access& access;
  const Owner& owner;
  const WaitLog& waits;
  const Ordering& ordering;
  bool certain = false;
  bool uses_freed_memory = false;  // so `earlier` is the free, and no wait helps
  bool is_between_nodes = false;   // of a graph, so it takes an edge
  bool is_captured = false;
};

// A block was freed under `use`, and its stream then happened to get another block.
struct LuckyFree {
  const PastAccess& use;
  const Owner& owner;
  const Actor& allocation;
};

// It would be this race, but for a sync or wait of a thread with no hand-off to the actor's.
struct LuckyOrder {
  Race race;
};

struct EmptyWait {
  const Actor& actor;
};

// A graph is replayed after the block that it captured was freed.
struct StaleReplay {
  const Actor& actor;
  const Access& access;
  const Owner& captured_owner;
  const Owner* new_owner = nullptr;  // null while the memory is unused
};

class ConflictSink {
 public:
  virtual ~ConflictSink() = default;
  virtual void found(const Race& race) = 0;
  virtual void found(const LuckyFree& hazard) = 0;
  virtual void found(const LuckyOrder& /*hazard*/) {}
  virtual void found(const EmptyWait& hazard) = 0;
  virtual void found(const StaleReplay& replay) = 0;
  virtual void unchecked(const GapNoted& /*gap*/) {}
};

}  // namespace streamsan
