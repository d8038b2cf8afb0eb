#pragma once

#include <map>
#include <unordered_map>

#include "analysis/performance/timeline.h"
#include "analysis/race_detector.h"

namespace streamsan {

// Adds one process to a timeline. Without real times it simulates a GPU: each host call takes a
// microsecond, each launch four, and both wait as the events say.
class TimelineBuilder {
 public:
  TimelineBuilder(Timeline& timeline, Suppressions suppressions);

  void handle(const Event& event);
  void finish();
  [[nodiscard]] const RaceDetector& analysis() const { return analysis_; }

 private:
  using Index = Timeline::Index;
  using Role = Timeline::Role;

  // The end of some work, and the launch that reaches it.
  struct Mark {
    std::int64_t time = 0;
    Index work = Timeline::kNone;
  };
  struct Stream {
    Index track = Timeline::kNone;
    Mark latest;
    std::vector<Index> awaited;  // by its next launch
  };
  struct Thread {
    Index track = Timeline::kNone;
    std::vector<Index> open_ops;
    std::int64_t awaited_until = 0;
    Index sync = Timeline::kNone;  // the one that is ending
  };

  void apply(const auto& /*other*/) {}
  void apply(const TimingBegan& event);
  void apply(const ClockRead& event);
  void apply(const OpBegan& event);
  void apply(const OpEnded& event);
  void apply(const Launched& event);
  void apply(const GraphLaunched& event);
  void apply(const WorkTimed& event);
  void apply(const HostAccessed& event);
  void apply(const HostBlocked& event);
  void apply(const EventRecorded& event);
  void apply(const EventWaited& event);
  void apply(const EventDestroyed& event) { events_.erase(event.event); }
  void apply(const SyncBegan& event);
  void apply(const SyncEnded& event);
  void apply(const FreeRequested& event) { chains_.handle(event); }

  [[nodiscard]] bool has_real_times() const { return timeline_.processes[process_].has_real_times; }
  Index text(const std::string& text);
  Index site(const Source& source);
  Index add_track(bool is_stream, std::string name);
  Thread& thread();
  // Starts now, on the current thread.
  Index add_host_slice(Role role, Index name, const Source& source);
  void start_earlier(Index slice, std::uint64_t nanoseconds);
  void settle_work();
  void add_work(StreamId stream, Index name, const Source& source);
  void mark_race(const Finding& race, std::uint64_t earlier, std::uint64_t later);

  Timeline& timeline_;
  Index process_;
  Index first_slice_;
  RaceDetector analysis_;
  ChainFinder chains_{analysis_.symbols()};
  ClockRead clock_;
  std::int64_t now_ = 0;
  std::map<StreamId, Stream> streams_;
  std::map<ThreadId, Thread> threads_;
  HashMap<EventId, Mark> events_;
  std::unordered_map<std::string, Index> texts_;
  HashMap<StackId, Index> sites_;
  HashMap<std::uint64_t, NameId> op_names_;
  HashMap<std::uint32_t, Index> work_by_correlation_;
  std::vector<std::pair<std::uint64_t, Index>> accesses_;  // by their events' places
  std::vector<std::tuple<std::uint64_t, std::uint64_t, Index>> races_;
};

// Once all processes are in: makes each one's times start at zero, or keeps real ones together.
void align_processes(Timeline& timeline);

}  // namespace streamsan
