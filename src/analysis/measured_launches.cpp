#include "analysis/measured_launches.h"

#include "events/measured_access.h"

namespace streamsan {
namespace {

MeasurementId awaited_by(const Event& event) {
  if (const auto* launch = std::get_if<Launched>(&event)) return launch->measurement.id;
  const auto* replay = std::get_if<GraphLaunched>(&event);
  return replay != nullptr ? replay->measurement.id : MeasurementId{};
}

// The measured ranges that lie inside the bounds.
std::vector<Range> ranges_within(const Access& measured, Range bounds) {
  const Range whole = measured.footprint.range();
  const std::span<const Range> all =
      measured.footprint.ranges().empty() ? std::span(&whole, 1) : measured.footprint.ranges();
  std::vector<Range> inside;
  for (auto range = std::ranges::upper_bound(all, bounds.begin, {}, &Range::end);
       range != all.end() && range->begin < bounds.end; ++range)
    inside.push_back(range->intersection(bounds));
  return inside;
}

// An access is kept with every block that it spans, so each block gets one of its own.
void append_by_block(Mode mode, const std::vector<Range>& ranges, RaceDetector& detector,
                     std::vector<Access>& accesses) {
  std::vector<Range> stretch;
  Address boundary = 0;
  for (Range range : ranges) {
    while (!range.empty()) {
      if (range.begin >= boundary) {
        if (!stretch.empty()) accesses.push_back(access_to(mode, std::exchange(stretch, {})));
        boundary = detector.next_block_boundary(range.begin);
      }
      stretch.push_back({range.begin, std::min(range.end, boundary)});
      range.begin = stretch.back().end;
    }
  }
  if (!stretch.empty()) accesses.push_back(access_to(mode, std::move(stretch)));
}

}  // namespace

void MeasuredLaunches::take(const Event& event) {
  constexpr std::size_t kMostHeld = 1 << 18;
  is_in_use_ = true;
  if (const auto* kernel = std::get_if<KernelMeasured>(&event)) {
    if (const auto results = results_.find(kernel->measurement); results != results_.end())
      results->second.by_node[kernel->node].assign(kernel->accesses.begin(),
                                                   kernel->accesses.end());
  } else if (const auto* end = std::get_if<MeasurementEnded>(&event)) {
    if (const auto results = results_.find(end->measurement); results != results_.end())
      results->second.has_ended = true;
  } else {
    Held& held = held_.emplace_back(Held{event});
    keep_accesses(held.event, held.accesses);
    if (const MeasurementId id = awaited_by(event); is_set(id)) results_[id];
  }
  pass_on_what_is_ready(kMostHeld);
}

void MeasuredLaunches::give_up() { pass_on_what_is_ready(0); }

void MeasuredLaunches::pass_on_what_is_ready(std::size_t most_held) {
  while (!held_.empty()) {
    const MeasurementId id = awaited_by(held_.front().event);
    if (is_set(id) && !results_[id].has_ended && held_.size() <= most_held) return;
    const Held held = std::move(held_.front());
    held_.pop_front();
    pass_on(held.event);
    results_.erase(id);
  }
}

void MeasuredLaunches::pass_on(const Event& event) {
  if (const auto* launch = std::get_if<Launched>(&event)) return pass_on_launch(*launch);
  if (const auto* replay = std::get_if<GraphLaunched>(&event)) return pass_on_replay(*replay);
  if (const auto* named = std::get_if<NodeCaptured>(&event)) {
    if (auto guess = captured_.extract(named->stream))
      nodes_[named->node] = std::move(guess.mapped());
  }
  if (const auto* gone = std::get_if<NodeDestroyed>(&event)) nodes_.erase(gone->node);
  next_(event);
}

void MeasuredLaunches::pass_on_launch(Launched launch) {
  if (!launch.measurement.is_asked()) return next_(launch);
  const Guess guess = guess_of(launch);
  if (!is_set(launch.measurement.id)) {
    captured_[launch.stream] = guess;
    return next_(launch);
  }
  const auto& measured = results_[launch.measurement.id].by_node;
  if (!measured.contains({})) {
    next_(GapNoted{Gap::unmeasured_launch, launch.source});
    return next_(launch);
  }
  const std::vector<Access> accesses = corrected(guess, measured.at({}));
  launch.accesses = accesses;
  launch.reaches_block_ends = false;
  launch.is_told_apart |= guess.how != Measuring::guesses;
  next_(launch);
}

void MeasuredLaunches::pass_on_replay(const GraphLaunched& replay) {
  if (!replay.measurement.is_asked()) return next_(replay);
  const auto& measured = results_[replay.measurement.id].by_node;
  for (const NodeId node : detector_.nodes_of(replay.graph)) {
    const auto guess = nodes_.find(node);
    if (guess == nodes_.end()) continue;
    const auto own = measured.find(node);
    if (own == measured.end()) next_(GapNoted{Gap::unmeasured_launch, guess->second.source});
    const std::vector<Access> accesses =
        own != measured.end() ? corrected(guess->second, own->second) : guess->second.accesses;
    next_(NodeMeasured{replay.graph, node, accesses});
  }
  next_(replay);
}

MeasuredLaunches::Guess MeasuredLaunches::guess_of(const Launched& launch) {
  Guess guess{launch.measurement.how, {}, launch.source};
  for (std::size_t i = 0; i < launch.accesses.size(); ++i) {
    const Access& given = launch.accesses[i];
    if (const auto reach = i < launch.op_accesses() ? given : detector_.to_end_of_block(given))
      guess.accesses.push_back(*reach);
  }
  return guess;
}

std::vector<Access> MeasuredLaunches::corrected(const Guess& guess,
                                                std::span<const Access> measured) {
  std::vector<Access> accesses;
  const auto add_measured = [&](Range bounds) {
    for (const Access& each : measured)
      append_by_block(each.mode, ranges_within(each, bounds), detector_, accesses);
  };
  if (guess.how != Measuring::guesses) add_measured({0, Footprint::kAddressLimit});
  std::vector<Access> kept;
  for (const Access& operand : guess.accesses) {
    const Range bounds = operand.footprint.range();
    if (guess.how == Measuring::guesses) {
      operand.extent == Extent::exact ? kept.push_back(operand) : add_measured(bounds);
    } else if (guess.how == Measuring::touched && std::ranges::none_of(measured, [&](auto& each) {
                 return overlap(each.footprint, Footprint(bounds)) != Overlap::no;
               })) {
      kept.push_back(operand);
    }
  }
  // A report names memory by the op's tensor, where there is one.
  for (Access& access : accesses) {
    const auto tensor = std::ranges::find_if(guess.accesses, [&](const Access& operand) {
      return operand.footprint.range().contains(access.footprint.range());
    });
    if (tensor != guess.accesses.end()) access.tensor = tensor->tensor;
  }
  accesses.insert(accesses.end(), kept.begin(), kept.end());
  return accesses;
}

}  // namespace streamsan
