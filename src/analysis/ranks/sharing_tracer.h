#pragma once

#include "analysis/ranks/task_graph.h"

namespace streamsan {

// Makes tasks of what a process does with the memory and events that it shares with others.
class SharingTracer {
 public:
  SharingTracer(RaceDetector& detector, TaskGraph& tasks, const StepSink& sink)
      : detector_(detector), tasks_(tasks), sink_(sink) {}

  [[nodiscard]] bool has_memory() const { return !memories_.empty(); }

  void apply(const MemoryShared& event);
  void apply(const Released& event);
  void apply(const EventShared& event);
  void apply(const EventRecorded& event);
  void apply(const EventWaited& event);
  void apply(const Launched& event);
  void apply(const GraphLaunched& event);
  void apply(const ValueWritten& /*event*/) { note_signals(); }
  void apply(const ValueWaited& /*event*/) { note_signals(); }
  // Returns the task that stands for the sync, or none if its target is not shared.
  TaskId apply(const SyncBegan& event);

 private:
  // Calls `get_task` if the access touches shared memory.
  template <class GetTask>
  void add_access(const Access& access, const Source& source, StreamId stream, GetTask&& get_task);
  void add_record(EventId event);
  void note_signals();

  RaceDetector& detector_;
  TaskGraph& tasks_;
  const StepSink& sink_;
  std::multimap<Address, MemoryShared> memories_;  // by their ends; one may have several ids
  bool uses_signals_ = false;
};

}  // namespace streamsan
