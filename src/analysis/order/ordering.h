#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/order/sync_log.h"
#include "analysis/order/thread_order.h"
#include "analysis/order/vector_clock.h"
#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

// CUDA's happens-before relation. Work is ordered before a stream's next launch if that stream's
// clock or the host's includes it; the host's only grows, so it is never copied into the streams'.
// These clocks join the syncs and waits of all threads. threads() has what each can rely on.
class Ordering {
  struct StreamGroup;

 public:
  struct Stream {
    StreamId id{};
    Epoch last_launch;
    StreamGroup* context = nullptr;
    StreamKind kind = StreamKind::non_blocking;
    bool used = false;
    VectorClock clock;
  };

  struct Snapshot {
    bool recorded = false;
    StreamId stream{};
    StackId stack{};
    VectorClock clock;
    Epoch last_launch;  // of that stream
    // What the thread that took the snapshot knew it to cover. Empty if that is all of `clock`.
    VectorClock known;
  };

  void apply(const StreamCreated& event);
  void apply(const StreamDestroyed& event);
  void apply(const EventCreated& event) { events_[event.event] = {}; }
  void apply(const EventDestroyed& event) { events_.erase(event.event); }
  void apply(const EventRecorded& event);
  void apply(const DeviceEventRecorded& event);
  void apply(const DeviceEventWaited& event);
  void apply(const SyncBegan& event) { syncs_in_flight_[event.thread] = target_of(event); }
  // Returns what was waited for: null for an event older than the observation.
  const Snapshot* apply(const EventWaited& event);
  // Returns the stream that the host caught up with, if it was a single one.
  StreamId apply(const SyncEnded& event);

  // Adds the stream if it is new.
  Stream& find(StreamId id);
  // Adds a launch to the stream.
  Stream& advance(Stream& stream);
  Stream& advance(StreamId id) { return advance(find(id)); }
  // Makes the stream's later work wait for all that the clock includes, for every thread.
  void wait(StreamId id, const VectorClock& clock) { acquire_for_all(act_on(id), clock); }
  // The same for a snapshot, as a wait of the current thread.
  void wait(StreamId id, const Snapshot& snapshot, StackId stack);
  // The two halves of such a wait: the stream's, and the thread's.
  void join(StreamId id, const VectorClock& clock) { acquire(act_on(id), clock); }
  void note_wait(StreamId id, const Snapshot& snapshot, StackId stack);
  // Covers all that the stream has been given so far.
  void take_snapshot(StreamId id, Snapshot& snapshot) { take_snapshot(act_on(id), snapshot); }
  void record(EventId event, Snapshot snapshot) { events_[event] = std::move(snapshot); }
  // Null for an event older than the observation.
  [[nodiscard]] const Snapshot* snapshot_of(EventId event) const { return lookup(events_, event); }

  // A slot without a stream, for a branch of a graph's replays.
  Slot take_branch_slot();
  Epoch advance(Slot branch);
  void release(Slot branch) { destroyed_.push_back(slots_[number(branch)].get()); }

  // What an event recorded on the stream now would cover.
  const VectorClock& release(StreamId id) { return act_on(id).clock; }
  const VectorClock& clock_of(StreamId id) { return find(id).clock; }
  // Whether the host has waited for the work of all other streams.
  [[nodiscard]] bool is_alone(const Stream& stream) const;
  // Whether the current thread knows that work to be before the stream's next launch.
  [[nodiscard]] bool is_known_to_be_alone(const Stream& stream) const;
  Epoch last_launch(StreamId id) { return find(id).last_launch; }
  // Whether the stream's next launch will run after `epoch`.
  bool is_before_next_launch(Epoch epoch, StreamId id);

  // Whether the host is ordered after all that the sync would wait for.
  bool is_needless(const SyncBegan& sync) { return host_.includes(target_of(sync).clock); }

  // What the thread's sync, which has begun and not ended, waits for.
  [[nodiscard]] VectorClock awaited_by(ThreadId thread) const {
    const Snapshot* target = lookup(syncs_in_flight_, thread);
    return target != nullptr ? target->clock : VectorClock{};
  }

  // Null for the host, and for a stream that is gone.
  [[nodiscard]] const VectorClock* known_clock(StreamId id) const {
    Stream* const* stream = lookup(streams_, id);
    return stream != nullptr ? &(*stream)->clock : nullptr;
  }
  // Clocks can be compared only within one ordering.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }
  [[nodiscard]] std::size_t slot_count() const { return slots_.size(); }

  [[nodiscard]] const VectorClock& host() const { return host_; }
  [[nodiscard]] HostClocks host_clocks() const {
    const VectorClock* finished_for_all = threads_.finished_for_all();
    return {host_, finished_for_all != nullptr ? *finished_for_all : host_};
  }
  ThreadOrder& threads() { return threads_; }
  [[nodiscard]] const ThreadOrder& threads() const { return threads_; }
  [[nodiscard]] const SyncLog& sync_log() const { return sync_log_; }
  // Whether a slot was reused, since the last call, before all working threads knew it to be idle.
  bool take_early_reuse() { return std::exchange(has_early_reuse_, false); }

  // Destroyed streams whose work the host has caught up with, each given once.
  std::vector<StreamId> take_retired() { return std::exchange(retired_, {}); }

 private:
  // The streams of one context. Its clocks spare a sync from visiting each of them.
  struct StreamGroup {
    StreamGroup* primary = nullptr;  // of a green context
    Stream* legacy = nullptr;
    VectorClock all;       // what any of its streams has launched or waited for
    VectorClock blocking;  // the same, of those that the legacy stream waits for
    VectorClock floor;     // what every stream waits for, future ones too
  };

  StreamGroup& group_of(DeviceIndex device, ContextId context) {
    return groups_[{device, context}];
  }
  static void acquire(Stream& stream, const VectorClock& clock);
  void acquire_for_all(Stream& stream, const VectorClock& clock);
  void take_snapshot(const Stream& stream, Snapshot& snapshot) const;
  [[nodiscard]] const VectorClock& known_part(const Snapshot& snapshot) const {
    return threads_.known() == nullptr || snapshot.known.empty() ? snapshot.clock : snapshot.known;
  }
  [[nodiscard]] Knowledge everything() const;
  std::vector<Stream*>::iterator find_idle_slot();
  template <class Visit>
  static void for_each_clock(Stream& stream, Visit&& visit);
  // Asks `predicate` about the last launch of each other stream that has one.
  template <class Predicate>
  bool holds_for_other_streams(const Stream& stream, Predicate&& predicate) const;
  Stream& take_slot();
  Snapshot target_of(const SyncBegan& event);
  // Applies the implicit ordering around the legacy default stream.
  Stream& act_on(Stream& stream);
  Stream& act_on(StreamId id) { return act_on(find(id)); }

  static inline std::atomic<std::uint64_t> instances_{0};

  std::uint64_t serial_ = ++instances_;
  std::vector<std::unique_ptr<Stream>> slots_;
  std::vector<Stream*> destroyed_;
  std::vector<StreamId> retired_;
  HashMap<StreamId, Stream*> streams_;
  std::map<std::pair<DeviceIndex, ContextId>, StreamGroup> groups_;
  HashMap<EventId, Snapshot> events_;
  HashMap<ThreadId, Snapshot> syncs_in_flight_;
  VectorClock host_;
  ThreadOrder threads_{[this] { return everything(); }};
  SyncLog sync_log_;
  bool has_blocking_streams_ = false;
  bool has_early_reuse_ = false;
};

}  // namespace streamsan
