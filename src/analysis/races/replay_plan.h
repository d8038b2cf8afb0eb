#pragma once

#include <span>
#include <vector>

#include "analysis/races/graph_nodes.h"

namespace streamsan {

// A graph's nodes, grouped by how they are ordered with the world outside. Without event nodes or
// host nodes that is one step. The plan points into the nodes.
struct ReplayPlan {
  // Nodes that follow the same waits and precede the same signals.
  struct Step {
    std::vector<bool> waits;
    std::vector<bool> signals;
    std::size_t branch = 0;  // no step is signalled without the earlier ones of its branch
    std::vector<const CapturedAccess*> accesses;
  };

  explicit ReplayPlan(std::span<const GraphNode> nodes);

  std::vector<const NodeWork*> waits;
  std::vector<const NodeWork*> signals;  // event records and host functions
  std::vector<Step> steps;
  std::vector<const GraphNode*> collectives;  // the nodes that have any
  std::size_t branches = 0;
  bool accesses_known = true;
};

}  // namespace streamsan
