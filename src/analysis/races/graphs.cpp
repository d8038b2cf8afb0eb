#include "analysis/races/graphs.h"

namespace streamsan {
namespace {

// PyTorch gives cuBLAS a workspace for each stream, and a capture keeps its address.
bool uses_blas_workspace(std::string_view op) {
  return op.starts_with("aten::") && (op.ends_with("mm") || op.ends_with("mv") ||
                                      op.ends_with("dot") || op.ends_with("mm_activation"));
}

}  // namespace

void Graphs::set_nodes(GraphId id, std::vector<GraphNode> nodes) {
  Graph& graph = graphs_[id];
  graph.plan.reset();
  graph.nodes = std::move(nodes);
  graph.is_known = true;
}

void Graphs::apply(const GraphCopied& event) {
  const auto original = graphs_.find(event.original);
  const bool is_known = original != graphs_.end() && original->second.is_known;
  set_nodes(event.graph, is_known ? original->second.nodes : std::vector<GraphNode>{});
  graphs_[event.graph].is_known = is_known;
}

std::shared_ptr<NodeWork> Graphs::work_of(NodeId node) {
  if (!is_set(node)) return nullptr;
  const auto* work = lookup(works_, node);
  return work != nullptr && *work ? *work
                                  : std::make_shared<NodeWork>(NodeWork{.accesses_known = false});
}

// Lays the nodes out in chains, which stand for streams, and checks them against each other.
void Graphs::apply(const GraphBuilt& event, std::uint64_t sequence) {
  std::vector<GraphNode> nodes;
  std::vector<Epoch> chain_ends;
  for (const PlacedNode& placed : event.nodes) {
    GraphNode node{.id = placed.node, .work = work_of(placed.node)};
    for (const std::uint32_t place : placed.after) {
      if (place < nodes.size()) node.clock.acquire(nodes[place].clock);
    }
    auto chain =
        std::ranges::find_if(chain_ends, [&](Epoch end) { return node.clock.includes(end); });
    if (chain == chain_ends.end())
      chain = chain_ends.insert(chain, {.slot = static_cast<Slot>(chain_ends.size())});
    ++chain->time;
    node.clock.set(node.epoch = *chain);
    nodes.push_back(std::move(node));
  }
  check_nodes(nodes, sequence);
  set_nodes(event.graph, std::move(nodes));
}

void Graphs::check_nodes(const std::vector<GraphNode>& nodes, std::uint64_t sequence) {
  const auto branches_off = [&](const GraphNode& node) {
    return node.epoch.slot != nodes[0].epoch.slot;
  };
  if (std::ranges::none_of(nodes, branches_off)) return;
  RaceChecker checker(sink_, RaceChecker::World::nodes);
  HashMap<NodeId, std::uint64_t> uses;
  for (const GraphNode& node : nodes) {
    if (!node.work || node.work->awaits_measurement) continue;
    const NodeWork& work = *node.work;
    // A graph can be a child twice, and its ops are then other calls.
    const CallId call =
        is_set(work.call) ? CallId{mix(number(work.call), uses[node.id]++)} : CallId{};
    const Actor actor{node.epoch, work.stream, work.source, call, sequence};
    for (const CapturedAccess& each : work.accesses) checker.access(each.access, actor, node.clock);
  }
}

void Graphs::apply(const NodeReplaced& event) {
  Graph& graph = graphs_[event.graph];
  graph.plan.reset();
  const auto node = std::ranges::find(graph.nodes, event.node, &GraphNode::id);
  if (is_set(event.node) && node != graph.nodes.end()) {
    node->work = work_of(event.work);
  } else {
    graph.nodes.clear();
    graph.is_known = false;
  }
}

void Graphs::apply(const NodeMeasured& event, BorrowedBlocks& borrowed) {
  Graph& graph = graphs_[event.graph];
  const auto node = std::ranges::find(graph.nodes, event.node, &GraphNode::id);
  if (node == graph.nodes.end() || !node->work) return;
  const std::shared_ptr<const NodeWork> old = node->work;  // the graph's copies keep it
  const auto is_same = [](const Access& now, const CapturedAccess& then) {
    return now.mode == then.access.mode && now.footprint == then.access.footprint;
  };
  if (!old->awaits_measurement && std::ranges::equal(event.accesses, old->accesses, is_same))
    return;
  graph.plan.reset();
  graph.is_checked = false;
  node->work = std::make_shared<NodeWork>(*old);
  node->work->accesses.clear();
  node->work->awaits_measurement = false;
  for (const Access& access : event.accesses) {
    const Range range = access.footprint.range();
    const Region* block = process_.shadow().containing(range.begin);
    // Memory that was freed after the capture stays so, whoever owns it now.
    const auto earlier = std::ranges::find_if(old->accesses, [&](const CapturedAccess& captured) {
      return captured.access.footprint.range().intersects(block != nullptr ? block->range : range);
    });
    node->work->accesses.push_back(
        {access, old->source,
         earlier != old->accesses.end() ? earlier->borrowed : borrowed.borrow(access, block)});
  }
}

void Graphs::apply(const GraphDestroyed& event) {
  const auto graph = graphs_.extract(event.graph);
  if (!graph) return;
  for (const Slot branch : graph.mapped().branches) process_.ordering().release(branch);
}

const ReplayPlan* Graphs::plan_of(GraphId id) const {
  const auto graph = graphs_.find(id);
  if (graph == graphs_.end()) return nullptr;
  const std::optional<ReplayPlan>& plan = graph->second.plan;
  return plan ? &*plan : nullptr;
}

std::vector<NodeId> Graphs::nodes_of(GraphId id) const {
  std::vector<NodeId> nodes;
  if (const auto graph = graphs_.find(id); graph != graphs_.end())
    std::ranges::transform(graph->second.nodes, std::back_inserter(nodes), &GraphNode::id);
  return nodes;
}

void Graphs::make_plan(Graph& graph) {
  const ReplayPlan& plan = graph.plan.emplace(graph.nodes);
  while (graph.branches.size() + 1 < plan.branches)
    graph.branches.push_back(process_.ordering().take_branch_slot());
  graph.workspaces.clear();
  for (const GraphNode& node : graph.nodes) {
    if (node.work && uses_blas_workspace(symbols_.name(node.work->source.op).name) &&
        std::ranges::count(graph.workspaces, node.work->stream) == 0) {
      graph.workspaces.push_back(node.work->stream);
    }
  }
}

void Graphs::make_accesses(const ReplayPlan::Step& step, Actor actor, const VectorClock& clock) {
  for (const CapturedAccess* captured : step.accesses) {
    actor.source.op = captured->source.op;
    actor.source.origin_stack = captured->source.stack;
    if (!captured->borrowed || !captured->borrowed->is_freed) {
      process_.signals().note_launch({&captured->access, 1}, actor.epoch);
      process_.access(captured->access, actor, clock, process_.ordering().threads().known());
      continue;
    }
    const Owner* new_owner = nullptr;
    process_.shadow().for_each(captured->access.footprint.range(), [&](const Region& region) {
      if (region.live) new_owner = &region.owner;
    });
    sink_.found(StaleReplay{actor, captured->access, captured->borrowed->owner, new_owner});
  }
}

void Graphs::replay_steps(Graph& graph, const GraphLaunched& event, std::uint64_t sequence) {
  const ReplayPlan& plan = *graph.plan;  // NOLINT(bugprone-unchecked-optional-access)
  Ordering& ordering = process_.ordering();
  std::vector<VectorClock> branches(plan.branches, ordering.release(event.stream));
  std::vector<VectorClock> signals(plan.signals.size());
  VectorClock own_steps;
  // As one call, the steps do not race each other.
  const CallId call = plan.branches > 1 ? CallId{~sequence} : CallId{};
  for (const ReplayPlan::Step& step : plan.steps) {
    VectorClock& clock = branches[step.branch];
    for (std::size_t i = 0; i < plan.waits.size(); ++i) {
      const auto* awaited = step.waits[i] ? ordering.snapshot_of(plan.waits[i]->event) : nullptr;
      if (awaited == nullptr) continue;
      clock.acquire(awaited->clock);
      ordering.note_wait(event.stream, *awaited, event.source.stack);
    }
    const Epoch epoch = step.branch == 0 ? ordering.advance(event.stream).last_launch
                                         : ordering.advance(graph.branches[step.branch - 1]);
    clock.set(epoch);
    own_steps.set(epoch);
    make_accesses(step,
                  {epoch,
                   event.stream,
                   {.stack = event.source.stack},
                   call,
                   sequence,
                   false,
                   ordering.threads().thread()},
                  clock);
    for (std::size_t i = 0; i < signals.size(); ++i) {
      if (step.signals[i]) signals[i].acquire(clock);
    }
  }
  for (std::size_t i = 0; i < signals.size(); ++i) {
    const NodeWork& signal = *plan.signals[i];
    if (signal.role == NodeWork::Role::host_function) {
      process_.note_signalled(signals[i]);
    } else {
      ordering.record(signal.event, {true, event.stream, signal.source.stack, signals[i]});
    }
  }
  for (const VectorClock& clock : branches) ordering.join(event.stream, clock);
  ordering.wait(event.stream, own_steps);
}

void Graphs::note_workspaces(const Graph& graph, const GraphLaunched& event) {
  Ordering& ordering = process_.ordering();
  for (const StreamId workspace : graph.workspaces) {
    const Epoch now = ordering.last_launch(event.stream);
    const Epoch last =
        std::exchange(workspace_uses_.try_emplace(workspace, now).first.value(), now);
    if (!ordering.is_before_next_launch(last, event.stream))
      sink_.unchecked({Gap::shared_workspace, event.source});
  }
}

bool Graphs::replay(const GraphLaunched& event, std::uint64_t sequence) {
  const auto found = graphs_.find(event.graph);
  if (found == graphs_.end()) return false;
  Graph& graph = found->second;
  if (!std::exchange(graph.is_checked, true)) check_nodes(graph.nodes, sequence);
  if (!graph.plan) make_plan(graph);
  Ordering& ordering = process_.ordering();
  ordering.wait(event.stream, graph.last_replay, event.source.stack);
  replay_steps(graph, event, sequence);
  // The replay's end, which no event inside it covers.
  ordering.advance(event.stream);
  ordering.take_snapshot(event.stream, graph.last_replay);
  note_workspaces(graph, event);
  return graph.is_known && graph.plan && graph.plan->accesses_known;
}

}  // namespace streamsan
