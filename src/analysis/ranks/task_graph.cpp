#include "analysis/ranks/task_graph.h"

namespace streamsan {

template <class Predicate>
std::vector<TaskId> TaskGraph::latest_where(Predicate&& is_included) {
  const auto is_finished = [&](const End& end) {
    return detector_.is_before_next_launch(end.epoch, {});
  };
  std::vector<TaskId> tasks;
  for (auto entry = ends_.begin(); entry != ends_.end();) {
    std::deque<End>& ends = entry->second;
    while (!ends.empty() && is_finished(ends.front())) ends.pop_front();
    const auto later = std::ranges::partition_point(ends, is_included, &End::epoch);
    if (later != ends.begin()) tasks.push_back(std::prev(later)->task);
    entry = ends.empty() ? ends_.erase(entry) : std::next(entry);
  }
  std::erase_if(late_ends_, is_finished);
  for (const End& end : late_ends_) {
    if (is_included(end.epoch)) tasks.push_back(end.task);
  }
  return tasks;
}

std::vector<TaskId> TaskGraph::before_next_launch(StreamId stream) {
  return latest_where([&](Epoch epoch) { return detector_.is_before_next_launch(epoch, stream); });
}

std::vector<TaskId> TaskGraph::included_in(const VectorClock& clock) {
  return latest_where([&](Epoch epoch) { return clock.includes(epoch); });
}

TaskId TaskGraph::queue(StreamId stream, std::vector<TaskId> after) {
  const TaskId task = next_task_.next();
  sink_(TaskQueued{task, stream, std::move(after), time_});
  return task;
}

void TaskGraph::end_at_last_launch(TaskId task, StreamId stream) {
  // A GPU's queues hold far fewer launches, so older ones have ended even if nothing has synced.
  constexpr std::size_t kMostInFlight = 1 << 16;
  const std::optional<Epoch> epoch = is_set(stream) ? detector_.last_launch(stream) : std::nullopt;
  if (!epoch) return;
  std::deque<End>& ends = ends_[stream];
  if (ends.size() == kMostInFlight) ends.pop_front();
  ends.push_back({*epoch, task});
}

TaskId TaskGraph::queue_late(StreamId stream, Epoch epoch) {
  constexpr std::size_t kMostLateTasks = 256;
  if (late_ends_.size() >= kMostLateTasks) return {};
  // Its number says nothing of its place among the stream's tasks, so it gets a stream apart.
  const TaskId task = queue(static_cast<StreamId>(~number(stream)), {});
  late_ends_.push_back({epoch, task});
  return task;
}

SiteId TaskGraph::site_of(const Source& source, StreamId stream) {
  SiteId& site = sites_[{source.op, source.stack, source.origin_stack, stream}];
  if (is_set(site)) return site;
  const Symbols& symbols = detector_.symbols();
  const StreamLabel label = symbols.label(stream);
  sink_(SiteDefined{symbols.name(source.op).name, label.name, label.phrase,
                    symbols.stack(source.stack), symbols.stack(source.origin_stack)});
  return site = next_site_.next();
}

}  // namespace streamsan
