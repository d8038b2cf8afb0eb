#include "cuda/calls/graph_layout.h"

#include "base/hash_map.h"
#include "cuda/calls/driver_api.h"

namespace streamsan::cuda {
namespace {

bool is_of_type(CUgraphNode node, CUgraphNodeType wanted) {
  CUgraphNodeType type{};
  return driver_api().cuGraphNodeGetType(node, &type) == CUDA_SUCCESS && type == wanted;
}

struct Edges {
  explicit Edges(CUgraph graph) {
    std::size_t count = 0;
    driver_api().cuGraphGetEdges_v2(graph, nullptr, nullptr, nullptr, &count);
    from.resize(count);
    to.resize(count);
    std::vector<CUgraphEdgeData> kinds(count);  // without which the driver refuses some graphs
    if (count > 0)
      driver_api().cuGraphGetEdges_v2(graph, from.data(), to.data(), kinds.data(), &count);
  }

  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
};

}  // namespace

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  driver_api().cuGraphGetNodes(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) driver_api().cuGraphGetNodes(graph, nodes.data(), &count);
  return nodes;
}

CUgraph child_graph_of(CUgraphNode node) {
  CUgraph child = nullptr;
  if (is_of_type(node, CU_GRAPH_NODE_TYPE_GRAPH))
    driver_api().cuGraphChildGraphNodeGetGraph(node, &child);
  return child;
}

GraphLayout::GraphLayout(CUgraph graph, DeviceIndex device,
                         std::function<NodeFacts(CUgraphNode)> facts_of)
    : device_(device), facts_of_(std::move(facts_of)) {
  add_graph(graph, {});
}

std::uint32_t GraphLayout::place(CUgraphNode node, Work work, Places after) {
  nodes.push_back({id_of(work), std::move(after)});
  if (work) works.emplace_back(node, std::move(work));
  return nodes.size() - 1;
}

std::uint32_t GraphLayout::add_node(CUgraphNode node, Places after) {
  if (CUgraph child = child_graph_of(node)) return add_graph(child, after);
  const NodeFacts facts = facts_of_(node);
  if (!is_of_type(node, CU_GRAPH_NODE_TYPE_CONDITIONAL))
    return place(node, facts.work ? facts.work : work_of(node, device_), std::move(after));
  if (facts.bodies.empty()) return place(node, unknown_work(device_), std::move(after));
  // Any of the bodies may run, but never two at once.
  for (CUgraph body : facts.bodies) after = {add_graph(body, after)};
  return after.front();
}

std::uint32_t GraphLayout::add_graph(CUgraph graph, const Places& after) {
  struct Links {
    std::vector<CUgraphNode> successors;
    std::size_t predecessors = 0;
    Places after;
  };
  HashMap<CUgraphNode, Links> links;
  const Edges edges(graph);
  for (std::size_t i = 0; i < edges.from.size(); ++i) {
    links[edges.from[i]].successors.push_back(edges.to[i]);
    ++links[edges.to[i]].predecessors;
  }
  std::vector<CUgraphNode> ready = nodes_of(graph);
  std::erase_if(ready, [&](CUgraphNode node) { return links[node].predecessors > 0; });
  Places ends = after;
  for (std::size_t i = 0; i < ready.size(); ++i) {
    const Links own = links[ready[i]];
    const std::uint32_t end = add_node(ready[i], own.predecessors > 0 ? own.after : after);
    if (own.successors.empty()) ends.push_back(end);
    for (CUgraphNode successor : own.successors) {
      Links& next = links[successor];
      next.after.push_back(end);
      if (next.after.size() == next.predecessors) ready.push_back(successor);
    }
  }
  return place(nullptr, nullptr, std::move(ends));
}

}  // namespace streamsan::cuda
