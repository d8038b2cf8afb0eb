#pragma once

#include "analysis/ranks/sharing_tracer.h"

namespace streamsan {

// Turns one process's events into steps, after the detector has had each. A process that has
// nothing to do with others makes none.
class RankTracer {
 public:
  RankTracer(RaceDetector& detector, StepSink sink) : detector_(detector), sink_(std::move(sink)) {}
  RankTracer(const RankTracer&) = delete;
  RankTracer& operator=(const RankTracer&) = delete;
  ~RankTracer() = default;

  template <class Concrete>
  void handle(const Concrete& event) {
    if constexpr (kIsOneOf<Concrete, JobJoined, CommunicatorCreated, MemoryShared, EventShared>)
      activate();
    if constexpr (kIsOneOf<Concrete, ProcessDescribed, ThreadSwitched, RoleTaken, PoolChanged,
                           ThreadEnded>) {
      apply(event);
    } else if constexpr (requires { apply(event); }) {
      if (is_active_) apply(event);
    } else if constexpr (requires { sharing_.apply(event); }) {
      if (is_active_) [[unlikely]]
        sharing_.apply(event);
    }
  }

 private:
  struct Thread {
    bool is_followed = false;
    bool is_in_backward = false;
    bool calls_collectives = false;
    std::map<StreamId, TaskId> launching;  // the tasks of the NCCL call that it is in
    std::vector<TaskId> awaited;           // by its sync
    bool is_waiting = false;
  };

  void activate();
  void apply(const ProcessDescribed& event) { process_ = event; }
  void apply(const ThreadSwitched& event) { thread_ = event.thread; }
  void apply(const RoleTaken& event) {
    threads_[thread_].is_followed = event.role == ThreadRole::followed;
  }
  void apply(const PoolChanged& event) { threads_[thread_].is_in_backward = is_set(event.pool); }
  void apply(const ThreadEnded& event);
  void apply(const JobJoined& event) { sink_(event); }
  void apply(const ProcessEnded& event) { sink_(event); }
  void apply(const TimeRead& event) { tasks_.set_time(event.time); }
  void apply(const CommunicatorCreated& event);
  void apply(const CommunicatorDestroyed& event);
  void apply(const CollectiveLaunched& event);
  void apply(const ProcessGroupAwaited& event);
  void apply(const CollectivesAwaited& event);
  void apply(const RankCallEnded& event);
  void apply(const SyncBegan& event);
  void apply(const SyncEnded& event);
  void apply(const GraphLaunched& event);

  void add_call(TaskId task, const CollectiveLaunched& event);
  void begin_wait(WaitBegan wait);
  void end_wait(ThreadId thread, bool succeeded);

  RaceDetector& detector_;
  StepSink sink_;
  TaskGraph tasks_{detector_, sink_};
  SharingTracer sharing_{detector_, tasks_, sink_};
  ProcessDescribed process_;
  bool is_active_ = false;
  ThreadId thread_{};
  std::map<ThreadId, Thread> threads_;
  // By communicator, rank, and for a message its kind and peer.
  std::map<std::tuple<CommunicatorId, std::uint32_t, CollectiveKind, std::uint32_t>, std::uint64_t>
      sequences_;
  // A communicator's launches run in turn, whatever their streams.
  std::map<std::pair<CommunicatorId, std::uint32_t>, TaskId> last_launches_;
};

}  // namespace streamsan
