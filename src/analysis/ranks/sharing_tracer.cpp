#include "analysis/ranks/sharing_tracer.h"

namespace streamsan {
namespace {

Access relative_to(Range memory, Access access) {
  const Footprint& bytes = access.footprint;
  const auto moved = [&](Range range) {
    return Range{range.begin - memory.begin, range.end - memory.begin};
  };
  if (!memory.contains(bytes.range())) {
    if (!bytes.is_contiguous() || access.extent != Extent::exact) access.extent = Extent::uncertain;
    access.footprint = Footprint(moved(memory.intersection(bytes.range())));
  } else if (!bytes.ranges().empty()) {
    std::vector<Range> ranges;
    for (const Range range : bytes.ranges()) ranges.push_back(moved(range));
    access.footprint = Footprint::of_ranges(std::move(ranges));
  } else {
    std::vector dimensions(bytes.dimensions().begin(), bytes.dimensions().end());
    access.footprint = Footprint::strided(moved(bytes.range()).begin, bytes.run(), dimensions)
                           .value_or(Footprint{});
  }
  return access;
}

}  // namespace

template <class GetTask>
void SharingTracer::add_access(const Access& access, const Source& source, StreamId stream,
                               GetTask&& get_task) {
  const Range range = access.footprint.range();
  for (auto entry = memories_.upper_bound(range.begin);
       entry != memories_.end() && entry->second.range.intersects(range); ++entry) {
    const TaskId task = get_task();
    if (!is_set(task)) return;
    sink_(SharedMemoryAccessed{task, entry->second.id, relative_to(entry->second.range, access),
                               detector_.symbols().describe(access.tensor),
                               tasks_.site_of(source, stream)});
  }
}

void SharingTracer::apply(const MemoryShared& event) {
  const auto [first, last] = memories_.equal_range(event.range.end);
  const auto has_id = [&](const auto& entry) { return entry.second.id == event.id; };
  if (event.range.empty() || std::any_of(first, last, has_id)) return;
  memories_.emplace(event.range.end, event);
  sink_(MemoryOpened{event.id, tasks_.site_of(event.source, {})});
  for (const PastAccess& past : detector_.pending_accesses(event.range)) {
    add_access(past.access, past.actor.source, past.actor.stream,
               [&] { return tasks_.queue_late(past.actor.stream, past.actor.epoch); });
  }
}

void SharingTracer::apply(const Released& event) {
  auto entry = memories_.upper_bound(event.range.begin);
  while (entry != memories_.end() && entry->second.range.intersects(event.range))
    entry = memories_.erase(entry);
}

void SharingTracer::add_record(EventId event) {
  const SharedId id = detector_.shared_id_of(event);
  const Ordering::Snapshot* record = is_set(id) ? detector_.record_of(event) : nullptr;
  if (record != nullptr)
    sink_(SharedEventUsed{tasks_.queue({}, tasks_.included_in(record->clock)), id, true});
}

// An event may be recorded before it is shared.
void SharingTracer::apply(const EventShared& event) { add_record(event.event); }

void SharingTracer::apply(const EventRecorded& event) { add_record(event.event); }

void SharingTracer::apply(const EventWaited& event) {
  const SharedId id = detector_.shared_id_of(event.event);
  if (!is_set(id)) return;
  if (!detector_.last_launch(event.stream)) return note_signals();  // a graph's node waits
  const TaskId task = tasks_.queue(event.stream, tasks_.before_next_launch(event.stream));
  sink_(SharedEventUsed{task, id});
  tasks_.end_at_last_launch(task, event.stream);
}

TaskId SharingTracer::apply(const SyncBegan& event) {
  if (event.target != SyncTarget::event) return {};
  const SharedId id = detector_.shared_id_of(EventId{event.id});
  if (!is_set(id)) return {};
  const TaskId task = tasks_.queue({}, {});
  sink_(SharedEventUsed{task, id});
  return task;
}

void SharingTracer::apply(const Launched& event) {
  if (!has_memory() || !detector_.last_launch(event.stream)) return;
  TaskId task{};
  for (std::size_t i = 0; i < event.accesses.size(); ++i) {
    const Access& access = event.accesses[i];
    add_access(access, event.source, event.stream, [&] {
      // Kernels that are no op's, such as a hand-written all-reduce, signal through such memory.
      if (i >= event.op_accesses() && access.mode != Mode::read) note_signals();
      if (!is_set(task)) task = tasks_.queue(event.stream, tasks_.before_next_launch(event.stream));
      return task;
    });
  }
  if (is_set(task)) tasks_.end_at_last_launch(task, event.stream);
}

void SharingTracer::apply(const GraphLaunched& event) {
  const ReplayPlan* plan = has_memory() ? detector_.plan_of(event.graph) : nullptr;
  if (plan == nullptr) return;
  TaskId task{};
  for (const ReplayPlan::Step& step : plan->steps) {
    for (const CapturedAccess* captured : step.accesses) {
      const Source source{captured->source.op, event.source.stack, captured->source.stack};
      add_access(captured->access, source, event.stream, [&] {
        // The replay is one task, so what its nodes order among themselves is not followed.
        if (!plan->collectives.empty() || !plan->signals.empty() ||
            captured->access.extent != Extent::exact)
          note_signals();
        if (!is_set(task))
          task = tasks_.queue(event.stream, tasks_.before_next_launch(event.stream));
        return task;
      });
    }
  }
  if (is_set(task)) tasks_.end_at_last_launch(task, event.stream);
}

void SharingTracer::note_signals() {
  if (has_memory() && !std::exchange(uses_signals_, true)) sink_(SignalsUsed{});
}

}  // namespace streamsan
