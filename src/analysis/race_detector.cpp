#include "analysis/race_detector.h"

namespace streamsan {

void RaceDetector::handle(const Event& event) {
  std::visit([this](const auto& concrete) { handle(concrete); }, event);
}

Coverage RaceDetector::coverage() const {
  Coverage coverage = coverage_;
  coverage.merged_accesses = process_.merged_accesses();
  coverage.suppressed = log_.suppressed();
  coverage.known_pytorch_races = log_.known_pytorch_races();
  return coverage;
}

const Region* RaceDetector::block_at(Address address) {
  drain_backlog();
  const Region* region = process_.shadow().containing(address);
  return region != nullptr && region->owner.serial != 0 ? region : nullptr;
}

Address RaceDetector::next_block_boundary(Address address) {
  drain_backlog();
  return process_.shadow().next_boundary(address);
}

std::optional<Access> RaceDetector::to_end_of_block(const Access& pointer) {
  drain_backlog();
  return process_.shadow().to_end_of_block(pointer);
}

std::optional<Epoch> RaceDetector::last_launch(StreamId stream) {
  if (captures_.includes(stream)) return std::nullopt;
  return process_.ordering().last_launch(stream);
}

std::vector<PastAccess> RaceDetector::pending_accesses(Range range) {
  drain_backlog();
  std::vector<PastAccess> pending;
  process_.shadow().for_each(range, [&](const Region& region) {
    std::ranges::copy_if(region.history.entries(), std::back_inserter(pending),
                         [&](const PastAccess& past) { return !may_be_past(past.actor.epoch); });
  });
  return pending;
}

void RaceDetector::apply(const StreamCreated& event) {
  symbols_.add(event);
  process_.ordering().apply(event);
  if (process_.ordering().take_early_reuse()) sink_.unchecked({Gap::thread_order});
  for (const StreamId retired : process_.ordering().take_retired()) {
    symbols_.forget(retired);
    process_.waits().forget(retired);
  }
}

template <class... Arguments>
void RaceDetector::apply_everywhere(const Arguments&... arguments) {
  process_.apply(arguments...);
  captures_.for_each_checker([&](RaceChecker& checker) { checker.apply(arguments...); });
}

void RaceDetector::apply(const EventDestroyed& event) {
  if (!shared_events_.empty()) shared_events_.erase(event.event);
  process_.ordering().apply(event);
}

void RaceDetector::apply(const EventShared& event) {
  shared_events_[event.event] = event.id;
  has_recorded_shared_event_ |= record_of(event.event) != nullptr;
}

void RaceDetector::apply(const EventRecorded& event) {
  has_recorded_shared_event_ |= is_set(shared_id_of(event.event));
  if (captures_.empty() || !captures_.take(event)) process_.ordering().apply(event);
}

void RaceDetector::apply(const EventWaited& event) {
  if (!captures_.empty() && captures_.take(event, sequence_)) return;
  process_.apply(event, sequence_);
  if (!is_set(shared_id_of(event.event))) return;
  // The wait gets an epoch, by which later work is known to follow the other process's. That one
  // may in turn have waited for our own work.
  if (has_recorded_shared_event_) {
    process_.signals().apply(ValueWaited{.stream = event.stream});
  } else {
    process_.ordering().advance(event.stream);
  }
}

void RaceDetector::apply(const ValueWritten& event) {
  if (captures_.includes(event.stream)) return;
  lone_stream_ = {};
  process_.signals().apply(event);
}

void RaceDetector::apply(const ValueWaited& event) {
  lone_stream_ = {};
  if (captures_.includes(event.stream) || !process_.signals().apply(event))
    sink_.unchecked({Gap::unknown_order, event.source});
}

void RaceDetector::apply(const HostFunctionQueued& event) {
  if (!captures_.take(event)) process_.apply(event);
}

bool RaceDetector::has_room_in_backlog() {
  if (backlog_.is_full()) drain_backlog();
  return is_set(lone_stream_);
}

// Nothing blocks in a capture, not even a copy that would otherwise.
void RaceDetector::apply(const SyncBegan& event) {
  if (event.target == SyncTarget::stream && captures_.includes(static_cast<StreamId>(event.id)))
    return;
  process_.ordering().apply(event);
  process_.waits().begin(event);
}

void RaceDetector::apply(const SyncEnded& event) {
  process_.apply(event, sequence_);
  may_be_alone_ = true;
  Ordering& ordering = process_.ordering();
  if (is_set(lone_stream_) &&
      ordering.host_clocks().every_thread.includes(ordering.last_launch(lone_stream_))) {
    drain_backlog();
  }
}

bool RaceDetector::knows_stream_is_alone(const Ordering::Stream& stream) {
  if (known_lone_stream_ != stream.id && process_.ordering().is_known_to_be_alone(stream))
    known_lone_stream_ = stream.id;
  return known_lone_stream_ == stream.id;
}

void RaceDetector::apply(const ThreadSwitched& event) {
  threads().apply(event);
  known_lone_stream_ = {};
}

void RaceDetector::note_new_knowledge(bool is_exact) {
  if (!is_exact) sink_.unchecked({Gap::thread_order});
  known_lone_stream_ = {};
}

void RaceDetector::apply(const HostAccessed& event) {
  threads().note_work();
  process_.apply(event, sequence_);
}

void RaceDetector::apply(const Allocated& event) {
  if (event.is_from_snapshot) {
    const Region* known = block_at(event.range.begin);
    if (known != nullptr && known->live) return;
  }
  if (!freed_.empty()) freed_.remove(event.range);
  // Another stream's allocation can bring a hazard to light.
  if (has_room_in_backlog() && (event.stream == lone_stream_ || !is_set(event.stream))) {
    return backlog_.add(event, sequence_);
  }
  drain_backlog();
  apply_everywhere(event, sequence_);
  if (captures_.empty()) return;
  if (Region* block = process_.shadow().starting_at(event.range.begin))
    block->owner.in_capture = true;
}

void RaceDetector::apply(const RecordStreamCalled& event) { apply_everywhere(event); }

void RaceDetector::apply(const FreeRequested& event) {
  borrowed_.note_free({event.block, event.block + 1}, event.stack);
  const ThreadId thread = threads().thread();
  has_room_in_backlog() ? backlog_.add(event, thread) : apply_everywhere(event, thread);
}

void RaceDetector::apply(const FreeCompleted& event) {
  has_room_in_backlog() ? backlog_.add(event) : apply_everywhere(event);
}

void RaceDetector::apply(const Released& event) {
  freed_.remove(event.range);
  apply_everywhere(event);
}

void RaceDetector::apply(const Deallocated& event) {
  if (captures_.includes(event.stream)) return;  // each replay allocates it anew
  borrowed_.note_free(event.range, event.stack);
  if (is_set(event.stream)) freed_.add(event, sequence_);
}

void RaceDetector::check_for_freed_memory(const Launched& event, const Actor& actor) {
  for (const Access& access : event.accesses) {
    const PastAccess* free = freed_.containing(access.footprint.range().begin);
    if (free != nullptr && access.extent != Extent::uncertain)
      process_.report_use_after_free(*free, access, actor);
  }
}

void RaceDetector::count_launch(bool accesses_known, const Source& source) {
  ++coverage_.launches;
  if (accesses_known) return;
  ++coverage_.launches_with_unknown_accesses;
  sink_.unchecked({Gap::unknown_launch, source});
}

void RaceDetector::apply(const Launched& event) {
  count_launch(event.accesses_known, event.source);
  log_.remedies().note_work(event.source.stack, sequence_);
  if (event.stream != lone_stream_) {
    drain_backlog();
    lone_stream_ = {};
  }
  Ordering::Stream& stream = process_.ordering().find(event.stream);
  if (!std::exchange(stream.used, true)) symbols_.note_first_use(event.stream, event.source.stack);
  if (!captures_.empty() && captures_.take(event, sequence_)) return;
  process_.ordering().advance(stream);
  const Actor actor{stream.last_launch, event.stream,        event.source,      event.call,
                    sequence_,          event.is_told_apart, threads().thread()};
  threads().note_work();
  process_.signals().note_launch(event.accesses, actor.epoch);
  if (!freed_.empty()) check_for_freed_memory(event, actor);
  if (std::exchange(may_be_alone_, false) && captures_.empty() &&
      process_.ordering().is_alone(stream)) {
    if (std::exchange(lone_stream_, event.stream) != event.stream) known_lone_stream_ = {};
  }
  if (has_room_in_backlog() && knows_stream_is_alone(stream)) return backlog_.add(event, actor);
  drain_backlog();
  process_.launch(event.accesses, event.op_accesses(), actor, stream.clock, threads().known());
}

void RaceDetector::apply(const StreamDestroyed& event) {
  if (event.stream == lone_stream_) lone_stream_ = {};
  process_.ordering().apply(event);
}

void RaceDetector::apply(const CaptureBegan& event) {
  lone_stream_ = {};
  captures_.apply(event);
}

void RaceDetector::apply(const CaptureEnded& event) {
  if (auto nodes = captures_.apply(event)) graphs_.set_nodes(event.graph, std::move(*nodes));
}

void RaceDetector::apply(const GraphDestroyed& event) {
  graphs_.apply(event);
  borrowed_.sweep();
}

void RaceDetector::apply(const GraphLaunched& event) {
  if (event.stream != lone_stream_) lone_stream_ = {};
  log_.remedies().note_work(event.source.stack, sequence_);
  threads().note_work();
  known_lone_stream_ = {};
  count_launch(graphs_.replay(event, sequence_), event.source);
}

void RaceDetector::apply(const BadAccessMade& event) {
  const Region* block = event.block.empty() ? nullptr : block_at(event.block.begin);
  log_.found(BadAccess{event, block != nullptr ? &block->owner : nullptr, sequence_});
}

void RaceDetector::apply(const GapNoted& event) {
  if (event.gap == Gap::dropped_event) ++coverage_.dropped_events;
  if (event.gap == Gap::unguarded_pinned_memory) ++coverage_.pinned_buffers_exported;
  if (event.gap == Gap::uncompiled_region) ++coverage_.uncompiled_regions;
  sink_.unchecked(event);
}

}  // namespace streamsan
