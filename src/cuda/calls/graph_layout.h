#pragma once

#include <vector>

#include "cuda/calls/node_work.h"

namespace streamsan::cuda {

// What is known of a node beyond what the driver tells.
struct NodeFacts {
  Work work;
  std::vector<CUgraph> bodies;  // of a conditional node
};

// A graph as the driver has it now, in an order that its edges allow. Child graphs and conditional
// bodies stand in their nodes' places.
struct GraphLayout {
  GraphLayout(CUgraph graph, DeviceIndex device, std::function<NodeFacts(CUgraphNode)> facts_of);

  std::vector<PlacedNode> nodes;
  std::vector<std::pair<CUgraphNode, Work>> works;

 private:
  using Places = std::vector<std::uint32_t>;

  // Both give the place of a node that follows all that they add.
  std::uint32_t add_graph(CUgraph graph, const Places& after);
  std::uint32_t add_node(CUgraphNode node, Places after);
  std::uint32_t place(CUgraphNode node, Work work, Places after);

  DeviceIndex device_;
  std::function<NodeFacts(CUgraphNode)> facts_of_;
};

std::vector<CUgraphNode> nodes_of(CUgraph graph);
// Null for any other kind of node.
CUgraph child_graph_of(CUgraphNode node);

}  // namespace streamsan::cuda
