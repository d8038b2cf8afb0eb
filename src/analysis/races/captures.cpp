#include "analysis/races/captures.h"

namespace streamsan {

Captures::Capture* Captures::capture_of(StreamId stream) {
  const auto member = streams_.find(stream);
  return member == streams_.end() ? nullptr : captures_.at(member->second).get();
}

void Captures::apply(const CaptureBegan& event) {
  captures_[event.graph] = std::make_unique<Capture>(sink_);
  streams_[event.stream] = event.graph;
}

void Captures::apply(const CaptureRewired& event) {
  if (Capture* capture = capture_of(event.stream)) capture->is_rewired = true;
}

std::optional<std::vector<GraphNode>> Captures::apply(const CaptureEnded& event) {
  const auto capture = captures_.extract(event.graph);
  if (!capture) return std::nullopt;
  const auto is_member = [&](const auto& entry) { return entry.second == event.graph; };
  std::erase_if(streams_, is_member);
  std::erase_if(events_, is_member);
  return std::move(capture.mapped()->nodes);
}

// One driver call can be several of our launches, as a batch of copies is.
std::shared_ptr<NodeWork> Captures::apply(const NodeCaptured& event) {
  Capture* capture = capture_of(event.stream);
  if (capture == nullptr) return nullptr;
  const std::vector<std::size_t> places = std::exchange(capture->unnamed[event.stream], {});
  if (places.empty()) return std::make_shared<NodeWork>();
  GraphNode& node = capture->nodes[places.back()];
  for (const std::size_t place : std::span(places).first(places.size() - 1)) {
    NodeWork& part = *capture->nodes[place].work;
    node.work->accesses_known &= part.accesses_known;
    std::ranges::move(std::exchange(part.accesses, {}), std::back_inserter(node.work->accesses));
    auto& collectives = node.work->collectives;
    collectives.insert(collectives.end(), part.collectives.begin(), part.collectives.end());
    part.collectives.clear();
  }
  node.id = event.node;
  return node.work;
}

GraphNode& Captures::add_node(Capture& capture, NodeWork work) {
  const Ordering::Stream& stream = capture.checker.ordering().advance(work.stream);
  capture.unnamed[work.stream].push_back(capture.nodes.size());
  return capture.nodes.emplace_back(GraphNode{.work = std::make_shared<NodeWork>(std::move(work)),
                                              .epoch = stream.last_launch,
                                              .clock = stream.clock});
}

CapturedAccess Captures::keep(Capture& capture, const Access& access, const Source& source) {
  const Region* block = process_.shadow().containing(access.footprint.range().begin);
  if (block != nullptr && block->live) {
    ShadowMemory& shadow = capture.checker.shadow();
    const Region* known = shadow.starting_at(block->range.begin);
    if (known == nullptr || known->owner.serial != block->owner.serial)
      shadow.allocate(block->range, block->owner, {});
  }
  return {access, source, borrowed_.borrow(access, block)};
}

bool Captures::take(const Launched& event, std::uint64_t sequence) {
  Capture* capture = capture_of(event.stream);
  if (capture == nullptr) return false;
  const GraphNode& node =
      add_node(*capture, {.accesses_known = event.accesses_known,
                          .awaits_measurement = event.measurement.is_asked(),
                          .collectives = std::exchange(capture->collectives, {}),
                          .stream = event.stream,
                          .source = event.source,
                          .call = event.call});
  std::vector<CapturedAccess>& accesses = node.work->accesses;
  accesses.reserve(event.accesses.size());
  for (std::size_t i = 0; i < event.accesses.size(); ++i) {
    const Access& given = event.accesses[i];
    const auto reach = i < event.op_accesses() ? given : process_.shadow().to_end_of_block(given);
    if (reach) accesses.push_back(keep(*capture, *reach, event.source));
  }
  if (capture->is_rewired || node.work->awaits_measurement) return true;
  const Actor actor{node.epoch, event.stream, event.source,
                    event.call, sequence,     event.is_told_apart};
  for (const CapturedAccess& each : accesses)
    capture->checker.access(each.access, actor, node.clock);
  return true;
}

bool Captures::take(const EventRecorded& event) {
  events_.erase(event.event);
  Capture* capture = capture_of(event.stream);
  if (capture == nullptr) return false;
  if (event.is_external) {
    add_node(*capture, {.role = NodeWork::Role::event_record,
                        .event = event.event,
                        .stream = event.stream,
                        .source = {.stack = event.stack}});
  } else {
    events_[event.event] = streams_.at(event.stream);
    // No longer "never recorded", and whatever it covered before is gone.
    process_.ordering().apply(EventDestroyed{event.event});
  }
  capture->checker.ordering().apply(event);
  return true;
}

bool Captures::take(const EventWaited& event, std::uint64_t sequence) {
  if (const auto captured = events_.find(event.event); captured != events_.end())
    streams_.emplace(event.stream, captured->second);
  Capture* capture = capture_of(event.stream);
  if (capture == nullptr) return false;
  capture->checker.apply(event, sequence);
  if (event.is_external) {
    add_node(*capture, {.role = NodeWork::Role::event_wait,
                        .event = event.event,
                        .stream = event.stream,
                        .source = {.stack = event.stack}});
  }
  return true;
}

bool Captures::take(const HostFunctionQueued& event) {
  Capture* capture = capture_of(event.stream);
  if (capture == nullptr) return false;
  add_node(*capture, {.role = NodeWork::Role::host_function, .stream = event.stream});
  return true;
}

bool Captures::take(const CollectiveLaunched& event) {
  Capture* capture = capture_of(event.stream);
  if (capture != nullptr) capture->collectives.push_back(event);
  return capture != nullptr;
}

}  // namespace streamsan
