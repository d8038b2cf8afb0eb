#include "fusion/kernels/loop_order.h"

namespace streamsan::fusion {
namespace {

// Below this, the lanes of a warp reach neighbouring rows anyway.
constexpr std::int64_t kShortestSide = 16;

void merge_neighbours(KernelBody& body, std::vector<NodeId>& loops) {
  for (std::size_t i = 0; i + 1 < loops.size();) {
    const NodeId slow = loops[i];
    const NodeId fast = loops[i + 1];
    const bool are_one = std::ranges::all_of(body.nodes, [&](const Node& node) {
      return node.index.factor_of(slow) == node.index.factor_of(fast) * body.nodes[fast].extent;
    });
    if (!are_one) {
      ++i;
      continue;
    }
    for (Node& node : body.nodes)
      std::erase_if(node.index.terms, [&](const Affine::Term& term) { return term.node == slow; });
    body.nodes[fast].extent *= body.nodes[slow].extent;
    std::erase(loops, slow);
  }
}

// A single row then gets the same code as many.
void add_if_none(KernelBody& body, std::vector<NodeId>& loops) {
  if (!loops.empty()) return;
  loops.push_back(body.nodes.size());
  body.nodes.push_back({.kind = Node::Kind::loop, .extent = 1});
}

}  // namespace

void merge_loops(KernelBody& body) {
  merge_neighbours(body, body.outer);
  merge_neighbours(body, body.inner);
  add_if_none(body, body.inner);
  if (body.has_rows) add_if_none(body, body.outer);
}

bool is_streamed(const KernelBody& body, const Node& access) {
  const auto varies_along = [&](NodeId loop) {
    return body.nodes[loop].extent == 1 || (access.loops & body.nodes[loop].loops) != 0;
  };
  return access.accesses_memory() && access.span == Span::element &&
         std::ranges::all_of(body.outer, varies_along) &&
         std::ranges::all_of(body.inner, varies_along);
}

std::optional<NodeId> crossing_loop(const KernelBody& body, const Node& access) {
  const auto& terms = access.index.terms;
  const auto unit = std::ranges::find(terms, 1, &Affine::Term::factor);
  if (!is_streamed(body, access) || !body.has_only_loops(access.index) || unit == terms.end() ||
      access.index.factor_of(body.inner.back()) <= 1)
    return std::nullopt;
  const std::int64_t length = body.has_rows ? body.length() : body.nodes[body.inner.back()].extent;
  const bool is_outer = !body.has_rows || std::ranges::count(body.outer, unit->node) > 0;
  const bool is_worth_it = std::min(length, body.nodes[unit->node].extent) >= kShortestSide;
  return is_outer && is_worth_it ? std::optional(unit->node) : std::nullopt;
}

void move_beside_row(KernelBody& body, std::optional<NodeId> loop) {
  if (!body.has_rows) {
    body.outer.assign(body.inner.begin(), body.inner.end() - 1);
    body.inner = {body.inner.back()};
    body.has_rows = true;
  }
  if (!loop) return;
  std::erase(body.outer, *loop);
  body.outer.push_back(*loop);
}

}  // namespace streamsan::fusion
