#include "fusion/kernels/vectorization.h"

#include <ranges>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/loop_order.h"

namespace streamsan::fusion {

Vectorization::Vectorization(const KernelBody& body, const VectorShape& shape)
    : body_(body),
      shape_(shape),
      stays_in_loop_(body.inner.size() == 1 ||
                     (!shape.leader && body.nodes[body.inner.back()].extent % shape.width == 0)),
      levels_(body.nodes.size(), Level::row) {
  for (const NodeId loop : body.inner)
    levels_[loop] = stays_in_loop_ && loop != body.inner.back() ? Level::vector : Level::element;
  for (NodeId id = 0; id < body.nodes.size(); ++id) {
    if (body.nodes[id].kind != Node::Kind::loop) levels_[id] = level_of(body.nodes[id]);
  }
}

Level Vectorization::level_of(const Node& node) const {
  if (node.kind == Node::Kind::reduce) return Level::row;
  if (node.kind == Node::Kind::accumulate) return Level::element;
  if (node.kind == Node::Kind::store) return node.span == Span::row ? Level::row : Level::element;
  if (node.kind == Node::Kind::inside && is_whole(node)) return Level::vector;
  Level level = level_of(node.index);
  for (const NodeId operand : node.operands) level = std::max(level, levels_[operand]);
  return level;
}

Level Vectorization::level_of(const Affine& index) const {
  Level level = Level::row;
  for (const Affine::Term& term : index.terms) level = std::max(level, levels_[term.node]);
  return level;
}

bool Vectorization::is_dense(const Affine& index) const {
  std::int64_t stride = 1;
  for (const NodeId loop : std::views::reverse(body_.inner)) {
    if (index.factor_of(loop) != stride) return false;
    stride *= body_.nodes[loop].extent;
  }
  return true;
}

bool Vectorization::is_whole(const Node& window) const {
  return !shape_.leader && counts_up(window.index) && is_aligned(window.index) &&
         window.extent % shape_.width == 0;
}

bool Vectorization::is_indirect(const Affine& index) const {
  return std::ranges::any_of(index.terms, [&](const Affine::Term& term) {
    const Node& node = body_.nodes[term.node];
    return levels_[term.node] == Level::element && (!node.is_position() || is_indirect(node.index));
  });
}

bool Vectorization::has_indirect_accesses() const {
  return std::ranges::any_of(body_.nodes,
                             [&](const Node& node) { return is_indirect(node.index); });
}

// By one from each element of a vector to the next, wherever no window clamps it.
bool Vectorization::counts_up(const Affine& index) const {
  const bool has_dense_loops = is_dense(index);
  std::size_t rising = has_dense_loops ? 1 : 0;
  for (const auto& [id, factor] : index.terms) {
    const Node& node = body_.nodes[id];
    const bool is_loop = node.kind == Node::Kind::loop;
    if (levels_[id] != Level::element || (is_loop && has_dense_loops)) continue;
    const bool rises =
        is_loop ? stays_in_loop_ : node.kind == Node::Kind::window && counts_up(node.index);
    if (factor != 1 || !rises) return false;
    ++rising;
  }
  return rising == 1;
}

// Of an index that counts up: whether each vector starts at a multiple of the width.
bool Vectorization::is_aligned(const Affine& index) const {
  Affine rest = index;
  if (shape_.leader) rest.add(body_.nodes[*shape_.leader].index, -1);
  const bool has_dense_loops = is_dense(index);
  return rest.constant % shape_.width == 0 &&
         std::ranges::all_of(rest.terms, [&](const Affine::Term& term) {
           const Node& node = body_.nodes[term.node];
           if (levels_[term.node] != Level::element) return term.factor % shape_.width == 0;
           return node.kind == Node::Kind::loop ? has_dense_loops || !shape_.leader
                                                : is_whole(node);
         });
}

Reach Vectorization::reach(const Node& access) const {
  if (level_of(access) != Level::element) return Reach::single;
  if (is_indirect(access.index)) return Reach::indirect;
  if (shape_.uses_tiles && crossing_loop(body_, access)) return Reach::transposed;
  if (!counts_up(access.index)) return Reach::gathered;
  const unsigned bytes = bytes_of(access.dtype) * shape_.width;
  if (is_aligned(access.index) && access.alignment >= std::min(16U, bytes)) return Reach::vector;
  // What lies beside the wanted elements could be taken for an index.
  const bool can_shift =
      access.kind == Node::Kind::load && shape_.width > 2 && (bytes == 8 || bytes == 16);
  return can_shift && !has_indirect_accesses() ? Reach::unaligned : Reach::gathered;
}

}  // namespace streamsan::fusion
