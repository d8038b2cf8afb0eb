#include "analysis/ranks/rank_tracer.h"

namespace streamsan {

void RankTracer::activate() {
  if (!std::exchange(is_active_, true)) sink_(process_);
}

void RankTracer::apply(const ThreadEnded& event) {
  const auto thread = threads_.extract(event.thread);
  if (thread && thread.mapped().calls_collectives) sink_(event);
}

void RankTracer::begin_wait(WaitBegan wait) {
  for (const auto& [id, thread] : threads_) {
    if (id == wait.thread || !thread.is_followed || thread.is_in_backward) continue;
    wait.has_other_threads = true;
    if (thread.calls_collectives) wait.other_callers.push_back(id);
  }
  threads_[wait.thread].is_waiting = true;
  sink_(wait);
}

void RankTracer::end_wait(ThreadId thread, bool succeeded) {
  Thread& state = threads_[thread];
  std::vector<TaskId> finished = std::exchange(state.awaited, {});
  if (!succeeded) finished.clear();
  if (std::exchange(state.is_waiting, false))
    sink_(WaitEnded{thread, succeeded, std::move(finished), tasks_.time()});
}

void RankTracer::add_call(TaskId task, const CollectiveLaunched& event) {
  const CollectiveSpec& spec = event.spec;
  const bool is_message = spec.is_point_to_point();
  std::uint64_t& sequence =
      sequences_[{event.communicator, event.rank, is_message ? spec.kind : CollectiveKind::init,
                  is_message ? spec.peer : 0}];
  threads_[thread_].calls_collectives = true;
  sink_(CollectiveCalled{task, event.communicator, event.rank, spec, sequence++,
                         tasks_.site_of(event.source, event.stream), thread_});
}

void RankTracer::apply(const CommunicatorCreated& event) {
  sink_(CommunicatorJoined{event.communicator, event.rank, event.size, event.group});
  apply(CollectiveLaunched{event.communicator, event.rank, {}, event.source});
}

void RankTracer::apply(const CommunicatorDestroyed& event) {
  sink_(CommunicatorLeft{event.communicator, event.rank, event.is_aborted,
                         tasks_.site_of({.stack = event.stack}, {})});
  last_launches_.erase({event.communicator, event.rank});
  std::erase_if(sequences_, [&](const auto& entry) {
    return std::get<0>(entry.first) == event.communicator && std::get<1>(entry.first) == event.rank;
  });
}

void RankTracer::apply(const CollectiveLaunched& event) {
  // A captured one is called at each replay.
  if (is_set(event.stream) && !detector_.last_launch(event.stream)) return;
  std::map<StreamId, TaskId>& launching = threads_[thread_].launching;
  TaskId& task = launching[event.stream];
  TaskId& last = last_launches_[{event.communicator, event.rank}];
  const bool is_new = !is_set(task);
  if (is_new) {
    std::vector<TaskId> after = tasks_.before_next_launch(event.stream);
    const auto is_last = [&](const auto& entry) { return entry.second == last; };
    if (is_set(event.stream) && is_set(last) && std::ranges::none_of(launching, is_last))
      after.push_back(last);
    task = tasks_.queue(event.stream, std::move(after));
  }
  if (is_set(event.stream)) last = task;
  add_call(task, event);
  // The real NCCL blocks in a call whenever it has yet to connect the ranks.
  if (is_new && (!process_.is_virtual || event.spec.kind == CollectiveKind::split))
    begin_wait({thread_, {task}});
}

void RankTracer::apply(const ProcessGroupAwaited& event) {
  begin_wait({thread_, {}, event.group, tasks_.site_of(event.source, {})});
}

void RankTracer::apply(const CollectivesAwaited& event) {
  begin_wait({thread_, tasks_.before_next_launch(event.stream)});
}

void RankTracer::apply(const RankCallEnded& event) {
  for (const auto& [stream, task] : std::exchange(threads_[thread_].launching, {}))
    tasks_.end_at_last_launch(task, stream);
  end_wait(thread_, event.succeeded);
}

void RankTracer::apply(const SyncBegan& event) {
  std::vector<TaskId> awaited = tasks_.included_in(detector_.awaited_by(event.thread));
  if (const TaskId task = sharing_.apply(event); is_set(task)) awaited.push_back(task);
  if (awaited.empty()) return;
  threads_[event.thread].awaited = awaited;
  begin_wait({event.thread, std::move(awaited)});
}

void RankTracer::apply(const SyncEnded& event) {
  // NCCL syncs streams of its own while it connects.
  if (!threads_[event.thread].awaited.empty()) end_wait(event.thread, event.completed);
}

void RankTracer::apply(const GraphLaunched& event) {
  sharing_.apply(event);
  const ReplayPlan* plan = detector_.plan_of(event.graph);
  if (plan == nullptr || plan->collectives.empty()) return;
  const std::vector<TaskId> before = tasks_.before_next_launch(event.stream);
  std::map<Slot, std::pair<Epoch, TaskId>> branches;  // the latest task of each
  for (const GraphNode* node : plan->collectives) {
    std::vector<TaskId> after = before;
    for (const auto& [slot, latest] : branches) {
      if (node->clock.includes(latest.first)) after.push_back(latest.second);
    }
    const TaskId task = tasks_.queue({}, std::move(after));
    for (CollectiveLaunched call : node->work->collectives) {
      call.source = {call.source.op, event.source.stack, call.source.stack};
      call.stream = event.stream;
      add_call(task, call);
    }
    branches[node->epoch.slot] = {node->epoch, task};
  }
  std::vector<TaskId> ends;
  for (const auto& [slot, latest] : branches) ends.push_back(latest.second);
  tasks_.end_at_last_launch(tasks_.queue(event.stream, std::move(ends)), event.stream);
}

}  // namespace streamsan
