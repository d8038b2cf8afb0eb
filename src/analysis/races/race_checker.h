#pragma once

#include <span>
#include <vector>

#include "analysis/order/ordering.h"
#include "analysis/order/signals.h"
#include "analysis/races/conflict.h"
#include "analysis/races/shadow_memory.h"

namespace streamsan {

// Checks one world of streams and memory: the process itself, or the inside of a graph capture.
// `sequence` is the event's place among all events.
class RaceChecker {
 public:
  // `nodes` is for a graph whose order is its edges, not its streams.
  enum class World : std::uint8_t { process, capture, nodes };

  explicit RaceChecker(ConflictSink& sink, World world = World::process)
      : sink_(sink), world_(world) {}

  Ordering& ordering() { return ordering_; }
  [[nodiscard]] const Ordering& ordering() const { return ordering_; }
  ShadowMemory& shadow() { return shadow_; }
  Signals& signals() { return signals_; }
  WaitLog& waits() { return waits_; }
  [[nodiscard]] std::uint64_t merged_accesses() const { return merged_accesses_; }

  void apply(const EventWaited& event, std::uint64_t sequence);
  void apply(const SyncEnded& event, std::uint64_t sequence);
  void apply(const HostAccessed& event, std::uint64_t sequence);
  void apply(const Allocated& event, std::uint64_t sequence);
  void apply(const RecordStreamCalled& event);
  void apply(const FreeRequested& event, ThreadId thread);
  void apply(const FreeGuarded& event);
  void apply(const FreeCompleted& event);
  void apply(const Released& event);
  void apply(const CollectiveRetired& event);
  void apply(const HostFunctionQueued& event);
  void apply(const HostFunctionBegan& event);

  // A host function that follows this work has begun, and may have told the host so.
  void note_signalled(const VectorClock& work) { signalled_.acquire(work); }
  // Whether the host has waited for the epoch, or may have been told that it is past.
  [[nodiscard]] bool may_be_past(Epoch epoch) const {
    return ordering_.host().includes(epoch) || signalled_.includes(epoch);
  }

  // These check and store accesses of a launch. `clock` is its stream's. `known` is its thread's,
  // or null if the thread may rely on all of that order.
  void access(const Access& access, const Actor& actor, const VectorClock& clock,
              const Knowledge* known = nullptr);
  // The accesses from `first_pointer` on reach to the ends of their blocks.
  void launch(std::span<const Access> accesses, std::size_t first_pointer, const Actor& actor,
              const VectorClock& clock, const Knowledge* known = nullptr);
  void report_use_after_free(const PastAccess& free, const Access& access, const Actor& actor);

 private:
  struct UnorderedFree {
    Range range;
    Owner owner;
    PastAccess use;
  };

  void compare(const PastAccess& past, const Access& access, const Actor& actor,
               const Region& region, const VectorClock& clock);
  // For two accesses that the syncs and waits of all threads together put in order.
  void compare_ordered(const PastAccess& past, const Access& access, const Actor& actor,
                       const Region& region, const Knowledge& known);
  void hand_off_with_block(Region& region, ThreadId freeing_thread);
  [[nodiscard]] const VectorClock& forgotten() const {
    return ordering_.host_clocks().every_thread;
  }
  bool is_repeat(const PastAccess& past, const Actor& actor, bool certain);
  [[nodiscard]] bool is_ordered_with(const Ordering::Snapshot& function, const Actor& other) const;
  void settle_unordered_frees(const Allocated& event, std::uint64_t sequence);

  ConflictSink& sink_;
  World world_;
  Ordering ordering_;
  ShadowMemory shadow_;
  Signals signals_{ordering_};
  WaitLog waits_;
  VectorClock signalled_;
  VectorClock retired_collectives_;
  HashMap<Address, VectorClock> free_guards_;
  HashMap<StreamId, std::vector<UnorderedFree>> unordered_frees_;
  std::uint64_t merged_accesses_ = 0;
  std::tuple<std::uint64_t, NameId, StackId, bool> last_race_;
  std::size_t repeats_ = 0;
};

}  // namespace streamsan
