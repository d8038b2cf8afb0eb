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
  ThreadId thread{};
};

struct PastAccess {
  Actor actor;
  bool by_former_owner = false;
  bool after_free = false;
  bool is_merged = false;      // it is the hull of several
  bool is_handed_off = false;  // by its block's free, so that any thread may rely on its order
  Access access;
  Owner former_owner;
};

// The accesses to one region that later work could still race with.
class History {
 public:
  static constexpr std::size_t kCapacity = 256;
  // Beside those: the finished accesses that some thread has not heard of.
  static constexpr std::size_t kFinishedCapacity = 64;

  [[nodiscard]] const std::vector<PastAccess>& entries() const { return entries_; }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  // Calls `conflict(entry, is_ordered)` for each entry of another stream whose mode conflicts,
  // where `clock` and the host give the order. Then stores the access, in place of the entries that
  // it makes redundant. Returns the number of unfinished entries that were merged to make room.
  template <class Conflict>
  std::size_t add(const Access& access, const Actor& actor, Range region, bool is_freed,
                  const VectorClock& clock, HostClocks host, Conflict&& conflict) {
    PastAccess* vacant = nullptr;
    for (std::size_t i = 0; i < entries_.size();) {
      PastAccess& past = entries_[i];
      bool redundant = host.every_thread.includes(past.actor.epoch);
      if (!redundant) {
        const bool is_ordered =
            clock.includes(past.actor.epoch) || host.any_thread.includes(past.actor.epoch);
        if ((!is_ordered || past.actor.stream != actor.stream) &&
            can_conflict(access.mode, past.access.mode))
          conflict(past, is_ordered);
        redundant = is_ordered && replaces(access, actor, past, region);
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
    entry.by_former_owner = entry.is_merged = entry.is_handed_off = false;
    entry.after_free = is_freed;
    entry.access = access;
    return entries_.size() > kFinishedCapacity ? make_room(host.any_thread) : 0;
  }

  template <class Predicate>
  void drop_if(Predicate&& predicate) {
    std::erase_if(entries_, predicate);
  }
  void drop_included_in(const VectorClock& clock) {
    drop_if([&](const PastAccess& past) { return clock.includes(past.actor.epoch); });
  }

  template <class Predicate>
  void mark_handed_off_if(Predicate&& predicate) {
    for (PastAccess& past : entries_) past.is_handed_off = past.is_handed_off || predicate(past);
  }

  // Marks the entries as made while `owner` held the memory.
  void hand_over(const Owner& owner) {
    for (PastAccess& past : entries_) {
      if (past.by_former_owner || owner.serial == 0) continue;
      past.by_former_owner = true;
      past.former_owner = owner;
    }
  }

  // Takes the entries of `other` that reach into `range` and that are not `forgotten`.
  void inherit(const History& other, Range range, const VectorClock& forgotten);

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

  std::size_t make_room(const VectorClock& finished);
  // Of the entries that pass the test, merges all but the `kept` latest. Returns how many are gone.
  template <class Predicate>
  std::size_t merge_older(std::size_t kept, Predicate&& predicate);

  std::vector<PastAccess> entries_;
  // Larger while there are too many streams to merge.
  std::size_t capacity_ = kCapacity;
  std::size_t finished_capacity_ = kFinishedCapacity;
};

}  // namespace streamsan
