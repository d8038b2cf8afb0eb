#include "core/graphs.h"

#include <tuple>

namespace streamsan {

Graphs::Capture* Graphs::capture_of(StreamId stream) {
  const auto member = capturing_streams_.find(stream);
  return member == capturing_streams_.end() ? nullptr : captures_.at(member->second).get();
}

RaceChecker& Graphs::checker_of(StreamId stream) {
  Capture* capture = capture_of(stream);
  return capture != nullptr ? capture->checker : process_;
}

RaceChecker& Graphs::checker_of(const EventRecorded& event) {
  if (!is_capturing()) return process_;
  const auto member = capturing_streams_.find(event.stream);
  if (member == capturing_streams_.end()) {
    captured_events_.erase(event.event);
    return process_;
  }
  captured_events_[event.event] = member->second;
  // No longer "never recorded", and whatever it covered before is gone.
  process_.ordering().apply(EventDestroyed{event.event});
  return checker_of(event.stream);
}

RaceChecker& Graphs::checker_of(const EventWaited& event) {
  if (!is_capturing()) return process_;
  if (const auto captured = captured_events_.find(event.event);
      captured != captured_events_.end()) {
    capturing_streams_.emplace(event.stream, captured->second);
  }
  return checker_of(event.stream);
}

void Graphs::apply(const CaptureBegan& event) {
  captures_[event.graph] = std::make_unique<Capture>(sink_);
  capturing_streams_[event.stream] = event.graph;
}

std::vector<Access> Graphs::capture(const Launched& event) {
  Capture* capture = capture_of(event.stream);
  capture->graph.accesses_known &= event.accesses_known;
  std::vector<Access> accesses;
  for (const Access& given : event.accesses) {
    const auto reach = event.reaches_block_ends ? process_.shadow().to_end_of_block(given) : given;
    if (reach) accesses.push_back(*reach);
  }
  for (const Access& access : accesses) {
    CapturedAccess captured{.access = access, .source = event.source};
    const Region* block = process_.shadow().containing(access.footprint.range().begin);
    if (block != nullptr && block->live) {
      ShadowMemory& shadow = capture->checker.shadow();
      const Region* known = shadow.starting_at(block->range.begin);
      if (known == nullptr || known->owner.serial != block->owner.serial) {
        shadow.allocate(block->range, block->owner, {});
      }
      if (block->owner.pool == Pool::caching) {
        captured.block = block->range.begin;
        captured.owner = block->owner;
        if (capture->graph.borrowed.try_emplace(block->owner.serial).second) {
          borrowers_.emplace(block->owner.serial, capturing_streams_.at(event.stream));
        }
      }
    }
    capture->graph.accesses.push_back(captured);
  }
  return accesses;
}

void Graphs::apply(const CaptureEnded& event) {
  const auto capture = captures_.find(event.graph);
  if (capture == captures_.end()) return;
  Graph& graph = graphs_[event.graph] = std::move(capture->second->graph);
  captures_.erase(capture);
  const auto is_member = [&](const auto& entry) { return entry.second == event.graph; };
  std::erase_if(capturing_streams_, is_member);
  std::erase_if(captured_events_, is_member);

  // A graph reuses few blocks many times, and each replay pays for every access that stays.
  std::ranges::stable_sort(graph.accesses, {}, [](const CapturedAccess& captured) {
    const Access& access = captured.access;
    const Range range = access.footprint.range();
    return std::tuple(range.begin, access.mode, access.extent, ~range.end);
  });
  std::size_t kept = 0;
  for (const CapturedAccess& captured : graph.accesses) {
    const Access& access = captured.access;
    const Access* last = kept > 0 ? &graph.accesses[kept - 1].access : nullptr;
    const bool repeated = last != nullptr && last->mode == access.mode &&
                          last->extent == access.extent && last->footprint == access.footprint;
    if (!repeated) graph.accesses[kept++] = captured;
  }
  graph.accesses.resize(kept);
  graph.accesses.shrink_to_fit();
}

void Graphs::apply(const GraphDestroyed& event) {
  graphs_.erase(event.graph);
  std::erase_if(borrowers_, [&](const auto& entry) { return entry.second == event.graph; });
}

void Graphs::note_free(const FreeRequested& event) {
  if (borrowers_.empty()) return;
  const Region* block = process_.shadow().starting_at(event.block);
  if (block == nullptr || !block->live) return;
  const auto [first, last] = borrowers_.equal_range(block->owner.serial);
  for (auto borrower = first; borrower != last; ++borrower) {
    const auto capture = captures_.find(borrower->second);
    Graph& graph = capture != captures_.end() ? capture->second->graph : graphs_[borrower->second];
    graph.borrowed[block->owner.serial] = event.stack;
  }
  borrowers_.erase(first, last);
}

bool Graphs::still_owns_memory(const Graph& graph, const CapturedAccess& captured,
                               const Actor& actor) {
  if (captured.block == 0) return true;
  ShadowMemory& shadow = process_.shadow();
  const Region* block = shadow.starting_at(captured.block);
  if (block != nullptr && block->live && block->owner.serial == captured.owner.serial) return true;

  Owner owner = captured.owner;
  if (const StackId* freed_at = lookup(graph.borrowed, owner.serial)) owner.freed_at = *freed_at;
  const Owner* new_owner = nullptr;
  shadow.for_each(captured.access.footprint.range(), [&](const Region& region) {
    if (region.live) new_owner = &region.owner;
  });
  sink_.found(StaleReplay{actor, captured.access, owner, new_owner});
  return false;
}

bool Graphs::replay(const GraphLaunched& event, std::uint64_t sequence) {
  const auto found = graphs_.find(event.graph);
  if (found == graphs_.end()) return false;
  Graph& graph = found->second;
  Ordering::Stream& stream = process_.ordering().advance(event.stream);
  stream.clock.acquire(graph.last_replay);
  graph.last_replay = stream.clock;
  Actor actor{.moment = stream.last_launch, .stream = event.stream, .sequence = sequence};
  for (const CapturedAccess& captured : graph.accesses) {
    actor.source = {captured.source.op, event.source.stack, captured.source.stack};
    if (still_owns_memory(graph, captured, actor))
      process_.access(captured.access, actor, stream.clock);
  }
  return graph.accesses_known;
}

}  // namespace streamsan
