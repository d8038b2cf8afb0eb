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

void Analysis::apply(const Allocated& event) { apply_everywhere(event, sequence_); }

void Analysis::apply(const RecordStreamCalled& event) { apply_everywhere(event); }

void Analysis::apply(const FreeRequested& event) {
  graphs_.note_free(event);
  apply_everywhere(event);
}

void Analysis::apply(const FreeCompleted& event) { apply_everywhere(event); }

void Analysis::apply(const Released& event) { apply_everywhere(event); }

void Analysis::count_launch(bool accesses_known) {
  ++coverage_.launches;
  if (!accesses_known) ++coverage_.launches_with_unknown_accesses;
}

void Analysis::apply(const Launched& event) {
  count_launch(event.accesses_known);
  RaceChecker* checker = &process_;
  if (graphs_.is_capturing()) {
    graphs_.capture(event);
    checker = &graphs_.checker_of(event.stream);
  }
  Ordering::Stream& stream = checker->ordering().advance(event.stream);
  if (!std::exchange(stream.used, true)) symbols_.note_first_use(event.stream, event.source.stack);
  const Actor actor{stream.last_launch, event.stream, event.source, event.call, sequence_};
  for (const Access& access : event.accesses) checker->access(access, actor, stream);
}

void Analysis::apply(const GraphLaunched& event) { count_launch(graphs_.replay(event, sequence_)); }

void Analysis::apply(const GapNoted& event) {
  switch (event.gap) {
    case Gap::dropped_event:
      ++coverage_.dropped_events;
      break;
    case Gap::pinned_buffer_exported:
      ++coverage_.pinned_buffers_exported;
      break;
    case Gap::uncompiled_region:
      ++coverage_.uncompiled_regions;
      break;
  }
}

}  // namespace streamsan
