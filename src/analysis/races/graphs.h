#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/races/borrowed_blocks.h"
#include "analysis/races/race_checker.h"
#include "analysis/races/replay_plan.h"
#include "events/symbols.h"

namespace streamsan {

// CUDA graphs and their executables. A replay makes all the accesses of a graph's nodes, which
// were checked against each other when it was captured or built.
class Graphs {
 public:
  Graphs(RaceChecker& process, const Symbols& symbols, ConflictSink& sink)
      : process_(process), symbols_(symbols), sink_(sink) {}

  void set_nodes(GraphId id, std::vector<GraphNode> nodes);
  void name_work(NodeId node, std::shared_ptr<NodeWork> work) { works_[node] = std::move(work); }
  void apply(const NodeDestroyed& event) { works_.erase(event.node); }
  void apply(const GraphCopied& event);
  void apply(const GraphBuilt& event, std::uint64_t sequence);
  void apply(const NodeReplaced& event);
  void apply(const NodeMeasured& event, BorrowedBlocks& borrowed);
  void apply(const GraphDestroyed& event);

  // Returns whether all of the graph's accesses are known.
  bool replay(const GraphLaunched& event, std::uint64_t sequence);
  // Null until the graph has been replayed.
  [[nodiscard]] const ReplayPlan* plan_of(GraphId id) const;
  [[nodiscard]] std::vector<NodeId> nodes_of(GraphId id) const;

 private:
  struct Graph {
    std::vector<GraphNode> nodes;
    bool is_known = false;
    bool is_checked = true;  // its nodes against each other, with what they touch now
    std::optional<ReplayPlan> plan;
    std::vector<StreamId> workspaces;  // the streams that its matrix products were captured on
    std::vector<Slot> branches;        // beside the launching stream's
    Ordering::Snapshot last_replay;
  };

  std::shared_ptr<NodeWork> work_of(NodeId node);
  void check_nodes(const std::vector<GraphNode>& nodes, std::uint64_t sequence);
  void make_plan(Graph& graph);
  void replay_steps(Graph& graph, const GraphLaunched& event, std::uint64_t sequence);
  void make_accesses(const ReplayPlan::Step& step, Actor actor, const VectorClock& clock);
  void note_workspaces(const Graph& graph, const GraphLaunched& event);

  RaceChecker& process_;
  const Symbols& symbols_;
  ConflictSink& sink_;
  std::map<GraphId, Graph> graphs_;
  HashMap<NodeId, std::shared_ptr<NodeWork>> works_;
  HashMap<StreamId, Epoch> workspace_uses_;  // the latest replay
};

}  // namespace streamsan
