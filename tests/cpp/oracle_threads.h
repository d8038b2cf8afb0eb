#pragma once

// The order that a thread can rely on, by brute force: each sync and wait covers a set of launches,
// and each thread has heard of a set of those calls. A launch is named by its line.

#include <map>
#include <set>
#include <vector>

#include "events/events.h"

namespace streamsan {

class ThreadOracle {
 public:
  using Lines = std::set<std::uint32_t>;

  // All that follows is that thread's.
  void switch_to(ThreadId thread) { thread_ = thread; }
  void start(ThreadId child) { heard_of_[child] = heard_of_[thread_]; }
  void release(HandOffId object) { add_to(objects_[object], heard_of_[thread_]); }
  void acquire(HandOffId object) { add_to(heard_of_[thread_], objects_[object]); }
  void destroy(HandOffId object) { objects_.erase(object); }

  // With no stream, an access by the host.
  void touch(StreamId stream, std::uint32_t line) {
    before_[line] = before(stream);
    if (is_set(stream)) launches_[stream].insert(line);
  }
  void record(EventId event, StreamId stream) { events_[event] = before(stream); }
  void wait(StreamId stream, EventId event) { add_call(stream, events_[event]); }
  void sync(const Lines& work) { add_call({}, work); }

  // `streams` are all that the device has had.
  Lines work_of(SyncTarget target, std::uint64_t id, const std::vector<StreamId>& streams) {
    if (target == SyncTarget::event) return events_[EventId{id}];
    if (target == SyncTarget::stream) return before(static_cast<StreamId>(id));
    Lines work;
    for (const StreamId stream : streams) add_to(work, launches_[stream]);
    return work;
  }

  [[nodiscard]] bool orders(std::uint32_t earlier, std::uint32_t later) const {
    return before_.at(later).contains(earlier);
  }

 private:
  using Calls = std::set<std::size_t>;
  struct Call {
    StreamId waiter;  // none for a sync
    Lines covered;
  };

  template <class Set>
  static void add_to(Set& set, const Set& more) {
    set.insert(more.begin(), more.end());
  }

  Lines before(StreamId stream) {
    Lines lines = launches_[stream];
    for (const std::size_t index : heard_of_[thread_]) {
      const Call& call = calls_[index];
      if (!is_set(call.waiter) || call.waiter == stream) add_to(lines, call.covered);
    }
    return lines;
  }

  void add_call(StreamId waiter, const Lines& covered) {
    heard_of_[thread_].insert(calls_.size());
    calls_.push_back({waiter, covered});
  }

  ThreadId thread_{};
  std::vector<Call> calls_;
  std::map<ThreadId, Calls> heard_of_;
  std::map<HandOffId, Calls> objects_;
  std::map<StreamId, Lines> launches_;
  std::map<EventId, Lines> events_;
  std::map<std::uint32_t, Lines> before_;
};

}  // namespace streamsan
