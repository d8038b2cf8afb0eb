#pragma once

#include <vector>

#include "analysis/order/vector_clock.h"
#include "events/access.h"
#include "events/events.h"

namespace streamsan {

// One allocation's hold on a block.
struct Owner {
  std::uint64_t serial = 0;  // zero for memory that no known allocator handed out
  std::uint64_t bytes = 0;
  Pool pool = Pool::caching;
  StreamId stream{};
  StackId allocated_at{};
  StackId freed_at{};
  StreamId recorded_stream{};  // from the latest record_stream
  StackId recorded_at{};
  bool in_capture = false;  // and so reserved for the graph
};

// Who makes an access. The host has no stream and no epoch.
struct Actor {
  Epoch epoch;
  StreamId stream{};
  Source source;
  CallId call{};
  std::uint64_t sequence = 0;  // the place among all events
  bool is_told_apart = false;  // from the other launches of its call
};

struct PastAccess {
  Actor actor;
  bool by_former_owner = false;
  bool after_free = false;
  Access access;
  Owner former_owner;
};

// The accesses to one region that later work could still race with.
class History {
 public:
  static constexpr std::size_t kCapacity = 256;

  [[nodiscard]] const std::vector<PastAccess>& entries() const { return entries_; }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  // Calls `conflict` for each entry that neither `clock` nor `host` includes, unless both sides
  // only read. Then stores the access, in place of the entries that it makes redundant. Gives the
  // number of entries that were merged to stay within the capacity.
  template <class Conflict>
  std::size_t add(const Access& access, const Actor& actor, Range region, bool is_freed,
                  const VectorClock& clock, const VectorClock& host, Conflict&& conflict) {
    PastAccess* vacant = nullptr;
    for (std::size_t i = 0; i < entries_.size();) {
      PastAccess& past = entries_[i];
      bool redundant = host.includes(past.actor.epoch);
      if (!redundant && clock.includes(past.actor.epoch)) {
        redundant = replaces(access, actor, past, region);
      } else if (!redundant && (access.mode != Mode::read || past.access.mode != Mode::read)) {
        conflict(past);
      }
      if (redundant && vacant != nullptr) {
        past = entries_.back();
        entries_.pop_back();
        continue;
      }
      if (redundant) vacant = &past;
      ++i;
    }
    PastAccess& entry = vacant != nullptr ? *vacant : entries_.emplace_back();
    entry.actor = actor;
    entry.by_former_owner = false;
    entry.after_free = is_freed;
    entry.access = access;
    return entries_.size() > capacity_ ? merge_older_half() : 0;
  }

  template <class Predicate>
  void drop_if(Predicate&& predicate) {
    std::erase_if(entries_, predicate);
  }
  void drop_included_in(const VectorClock& clock) {
    drop_if([&](const PastAccess& past) { return clock.includes(past.actor.epoch); });
  }

  // Marks the entries as made while `owner` held the memory.
  void hand_over(const Owner& owner) {
    for (PastAccess& past : entries_) {
      if (past.by_former_owner || owner.serial == 0) continue;
      past.by_former_owner = true;
      past.former_owner = owner;
    }
  }

  // Takes the entries of `other` that reach into `range` and that the host has yet to wait for.
  void inherit(const History& other, Range range, const VectorClock& host);

  // Removes the bytes of `gone`, which lies beside this history's region, from all entries.
  void cut_out(Range gone, Range region);

 private:
  // For an entry that is ordered before the access.
  static bool replaces(const Access& access, const Actor& actor, const PastAccess& past,
                       Range region) {
    const bool same_kind =
        past.actor.epoch.slot == actor.epoch.slot && past.access.mode == access.mode;
    if (!same_kind && !(past.by_former_owner && access.mode == Mode::write)) return false;
    const Footprint& now = access.footprint;
    const Footprint& then = past.access.footprint;
    if (access.extent != Extent::exact) return past.access.extent == access.extent && now == then;
    return now.is_contiguous() ? now.range().contains(then.range().intersection(region))
                               : now.covers(then);
  }

  std::size_t merge_older_half();

  std::vector<PastAccess> entries_;
  std::size_t capacity_ = kCapacity;  // larger while there are too many streams to merge
};

}  // namespace streamsan
