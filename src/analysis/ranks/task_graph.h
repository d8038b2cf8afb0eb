#pragma once

#include <deque>
#include <functional>
#include <map>

#include "analysis/race_detector.h"
#include "events/steps.h"

namespace streamsan {

using StepSink = std::function<void(const Step&)>;

// Numbers a process's tasks and sites, and tells which earlier tasks each new one comes after.
class TaskGraph {
 public:
  TaskGraph(RaceDetector& detector, const StepSink& sink) : detector_(detector), sink_(sink) {}

  // The unfinished tasks before the stream's next launch. One stands for its stream's earlier ones.
  std::vector<TaskId> before_next_launch(StreamId stream);
  // The same for those that the clock includes.
  std::vector<TaskId> included_in(const VectorClock& clock);

  TaskId queue(StreamId stream, std::vector<TaskId> after);
  // Whatever comes after the stream's latest launch comes after the task.
  void end_at_last_launch(TaskId task, StreamId stream);
  // For work that was launched before it was known to matter. None if there is too much of that.
  TaskId queue_late(StreamId stream, Epoch epoch);

  SiteId site_of(const Source& source, StreamId stream);

  void set_time(std::uint64_t time) { time_ = time; }
  [[nodiscard]] std::uint64_t time() const { return time_; }

 private:
  struct End {
    Epoch epoch;
    TaskId task{};
  };

  template <class Predicate>
  std::vector<TaskId> latest_where(Predicate&& is_included);

  RaceDetector& detector_;
  const StepSink& sink_;
  std::map<StreamId, std::deque<End>> ends_;
  std::vector<End> late_ends_;
  std::map<std::tuple<NameId, StackId, StackId, StreamId>, SiteId> sites_;
  IdSource<TaskId> next_task_;
  IdSource<SiteId> next_site_;
  std::uint64_t time_ = 0;
};

}  // namespace streamsan
