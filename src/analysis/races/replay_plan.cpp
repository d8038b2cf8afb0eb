#include "analysis/races/replay_plan.h"

#include <map>
#include <tuple>

namespace streamsan {
namespace {

using PlanStep = ReplayPlan::Step;

bool is_subset(const std::vector<bool>& part, const std::vector<bool>& whole) {
  return std::ranges::equal(part, whole, std::less_equal{});
}

// A graph reuses few blocks many times, and each replay pays for every access that stays.
void drop_repeated(std::vector<const CapturedAccess*>& accesses) {
  std::ranges::stable_sort(accesses, {}, [](const CapturedAccess* captured) {
    const Access& access = captured->access;
    const Range range = access.footprint.range();
    return std::tuple(range.begin, access.mode, access.extent, ~range.end);
  });
  const auto repeats = std::ranges::unique(accesses, [](const auto* first, const auto* second) {
    const Access& a = first->access;
    const Access& b = second->access;
    return a.mode == b.mode && a.extent == b.extent && a.footprint == b.footprint &&
           first->borrowed == second->borrowed;
  });
  accesses.erase(repeats.begin(), repeats.end());
  accesses.shrink_to_fit();
}

// Returns the number of branches. Each costs a slot in every clock, so steps share one if they can.
std::size_t assign_branches(std::vector<PlanStep>& steps) {
  std::ranges::stable_sort(steps, {}, [](const PlanStep& step) {
    return std::ranges::count(step.waits, true) - std::ranges::count(step.signals, true);
  });
  std::vector<const PlanStep*> ends;
  for (PlanStep& step : steps) {
    const auto end = std::ranges::find_if(ends, [&](const PlanStep* last) {
      return is_subset(last->waits, step.waits) && is_subset(step.signals, last->signals);
    });
    step.branch = end - ends.begin();
    (end == ends.end() ? ends.emplace_back() : *end) = &step;
  }
  return ends.size();
}

}  // namespace

ReplayPlan::ReplayPlan(std::span<const GraphNode> nodes) {
  std::vector<const GraphNode*> wait_nodes;
  std::vector<const GraphNode*> signal_nodes;
  for (const GraphNode& node : nodes) {
    if (!node.work || node.work->role == NodeWork::Role::launch) continue;
    const bool is_wait = node.work->role == NodeWork::Role::event_wait;
    (is_wait ? wait_nodes : signal_nodes).push_back(&node);
    (is_wait ? waits : signals).push_back(node.work.get());
  }
  std::map<std::pair<std::vector<bool>, std::vector<bool>>, std::size_t> places;
  for (const GraphNode& node : nodes) {
    if (!node.work) continue;
    accesses_known &= node.work->accesses_known;
    if (!node.work->collectives.empty()) collectives.push_back(&node);
    Step step;
    for (const GraphNode* wait : wait_nodes) step.waits.push_back(node.clock.includes(wait->epoch));
    for (const GraphNode* signal : signal_nodes)
      step.signals.push_back(signal->clock.includes(node.epoch));
    const auto [place, is_new] = places.try_emplace({step.waits, step.signals}, steps.size());
    if (is_new) steps.push_back(std::move(step));
    for (const CapturedAccess& captured : node.work->accesses)
      steps[place->second].accesses.push_back(&captured);
  }
  for (Step& step : steps) drop_repeated(step.accesses);
  branches = assign_branches(steps);
}

}  // namespace streamsan
