#include "core/analysis.h"

namespace streamsan {

void Analysis::handle(const Event& event) {
  std::visit([this](const auto& concrete) { handle(concrete); }, event);
}

Coverage Analysis::coverage() const {
  Coverage coverage = coverage_;
  coverage.merged_accesses = process_.merged_accesses();
  coverage.suppressed = log_.suppressed();
  coverage.known_pytorch_races = log_.known_pytorch_races();
  return coverage;
}

const Region* Analysis::block_at(Address address) {
  drain_backlog();
  const Region* region = process_.shadow().containing(address);
  return region != nullptr && region->owner.serial != 0 ? region : nullptr;
}

std::optional<Moment> Analysis::last_launch(StreamId stream) {
  if (&graphs_.checker_of(stream) != &process_) return std::nullopt;
  return process_.ordering().last_launch(stream);
}

void Analysis::apply(const StreamCreated& event) {
  symbols_.add(event);
  process_.ordering().apply(event);
  for (const StreamId retired : process_.ordering().take_retired()) {
    symbols_.forget(retired);
    process_.waits().forget(retired);
  }
}

template <class... Arguments>
void Analysis::apply_everywhere(const Arguments&... arguments) {
  process_.apply(arguments...);
  if (graphs_.is_capturing()) {
    graphs_.for_each_capture([&](RaceChecker& checker) { checker.apply(arguments...); });
  }
}

bool Analysis::has_room_in_backlog() {
  if (backlog_.is_full()) drain_backlog();
  return is_set(lone_stream_);
}

void Analysis::apply(const SyncEnded& event) {
  process_.apply(event, sequence_);
  may_be_alone_ = true;
  if (is_set(lone_stream_) && host_is_after(process_.ordering().last_launch(lone_stream_))) {
    drain_backlog();
  }
}

void Analysis::apply(const Allocated& event) {
  // Another stream's allocation can bring a hazard to light.
  if (has_room_in_backlog() && (event.stream == lone_stream_ || !is_set(event.stream))) {
    return backlog_.add(event, sequence_);
  }
  drain_backlog();
  apply_everywhere(event, sequence_);
}

void Analysis::apply(const RecordStreamCalled& event) { apply_everywhere(event); }

void Analysis::apply(const FreeRequested& event) {
  graphs_.note_free(event);
  has_room_in_backlog() ? backlog_.add(event) : apply_everywhere(event);
}

void Analysis::apply(const FreeCompleted& event) {
  has_room_in_backlog() ? backlog_.add(event) : apply_everywhere(event);
}

void Analysis::apply(const Released& event) { apply_everywhere(event); }

void Analysis::count_launch(bool accesses_known, const Source& source) {
  ++coverage_.launches;
  if (accesses_known) return;
  ++coverage_.launches_with_unknown_accesses;
  sink_.unchecked({Gap::unknown_launch, source});
}

void Analysis::apply(const Launched& event) {
  count_launch(event.accesses_known, event.source);
  log_.remedies().note_work(event.source.stack, sequence_);
  if (event.stream != lone_stream_) {
    drain_backlog();
    lone_stream_ = {};
  }
  RaceChecker& checker = graphs_.is_capturing() ? graphs_.checker_of(event.stream) : process_;
  Ordering::Stream& stream = checker.ordering().advance(event.stream);
  if (!std::exchange(stream.used, true)) symbols_.note_first_use(event.stream, event.source.stack);
  const Actor actor{stream.last_launch, event.stream, event.source, event.call, sequence_};
  if (&checker != &process_) {
    checker.launch(graphs_.capture(event), false, actor, stream.clock);
    return;
  }
  if (std::exchange(may_be_alone_, false) && !graphs_.is_capturing() &&
      checker.ordering().is_alone(stream)) {
    lone_stream_ = event.stream;
  }
  if (has_room_in_backlog()) return backlog_.add(event, actor);
  checker.launch(event.accesses, event.reaches_block_ends, actor, stream.clock);
}

void Analysis::apply(const StreamDestroyed& event) {
  if (event.stream == lone_stream_) lone_stream_ = {};
  process_.ordering().apply(event);
}

void Analysis::apply(const CaptureBegan& event) {
  lone_stream_ = {};
  graphs_.apply(event);
}

void Analysis::apply(const GraphLaunched& event) {
  if (event.stream != lone_stream_) lone_stream_ = {};
  log_.remedies().note_work(event.source.stack, sequence_);
  count_launch(graphs_.replay(event, sequence_), event.source);
}

void Analysis::apply(const GapNoted& event) {
  if (event.gap == Gap::dropped_event) ++coverage_.dropped_events;
  if (event.gap == Gap::unguarded_pinned_memory) ++coverage_.pinned_buffers_exported;
  if (event.gap == Gap::uncompiled_region) ++coverage_.uncompiled_regions;
  sink_.unchecked(event);
}

}  // namespace streamsan
