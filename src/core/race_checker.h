#pragma once

#include <span>
#include <vector>

#include "core/conflict.h"
#include "core/ordering.h"
#include "core/shadow_memory.h"

namespace streamsan {

// Checks one world of streams and memory: the process itself, or the inside of a graph capture.
// `sequence` is the event's place among all events.
class RaceChecker {
 public:
  explicit RaceChecker(ConflictSink& sink) : sink_(sink) {}

  Ordering& ordering() { return ordering_; }
  [[nodiscard]] const Ordering& ordering() const { return ordering_; }
  ShadowMemory& shadow() { return shadow_; }
  WaitLog& waits() { return waits_; }
  [[nodiscard]] std::uint64_t merged_accesses() const { return merged_accesses_; }

  void apply(const EventWaited& event, std::uint64_t sequence);
  void apply(const SyncEnded& event, std::uint64_t sequence);
  void apply(const HostAccessed& event, std::uint64_t sequence);
  void apply(const Allocated& event, std::uint64_t sequence);
  void apply(const RecordStreamCalled& event);
  void apply(const FreeRequested& event);
  void apply(const FreeGuarded& event);
  void apply(const FreeCompleted& event);
  void apply(const Released& event);

  // These check and store accesses of a launch. `clock` is its stream's.
  void access(const Access& access, const Actor& actor, const VectorClock& clock);
  void launch(std::span<const Access> accesses, bool reaches_block_ends, const Actor& actor,
              const VectorClock& clock);

 private:
  struct UnorderedFree {
    Range range;
    Owner owner;
    PastAccess use;
  };

  void compare(const PastAccess& past, const Access& access, const Actor& actor,
               const Region& region);
  void settle_unordered_frees(const Allocated& event, std::uint64_t sequence);

  ConflictSink& sink_;
  Ordering ordering_;
  ShadowMemory shadow_;
  WaitLog waits_;
  HashMap<Address, VectorClock> free_guards_;
  HashMap<StreamId, std::vector<UnorderedFree>> unordered_frees_;
  std::uint64_t merged_accesses_ = 0;
};

}  // namespace streamsan
