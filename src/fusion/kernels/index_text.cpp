#include "fusion/kernels/index_text.h"

#include <fmt/ranges.h>

#include <bit>
#include <utility>

namespace streamsan::fusion {
namespace {

using At = IndexText::At;

const char* element_at(At at) { return at == At::element ? "e" : at == At::last ? "(N - 1)" : "0"; }

}  // namespace

IndexText::IndexText(const KernelBody& body, const LayoutClass& layout,
                     const Vectorization& vectorization, KernelText& text)
    : body_(body),
      layout_(layout),
      vectorization_(vectorization),
      text_(text),
      names_(body.nodes.size()) {
  while (body.nodes[first_node_].kind == Node::Kind::loop) ++first_node_;
  for (NodeId id = 0; id < body.nodes.size(); ++id) {
    if (body.nodes[id].has_index()) name_parameters(id);
  }
}

bool IndexText::is_in_row_part(const Node& node) const {
  return body_.has_rows && node.span != Span::column;
}

void IndexText::name_parameters(NodeId id) {
  const Node& node = body_.nodes[id];
  Names& names = names_[id];
  if (node.index.constant != 0) names.row_part = text_.number(node.index.constant);
  if (is_in_row_part(node)) {
    // Even with a factor of zero, so that one row gets the same code as many.
    const bool is_in_tile =
        node.accesses_memory() && vectorization_.reach(node) == Reach::transposed;
    for (std::size_t d = 0; d < body_.outer.size(); ++d) {
      names.row_part += fmt::format("{}{}.at[{}] * {}", names.row_part.empty() ? "" : " + ",
                                    is_in_tile ? "tile_row" : "row", d,
                                    text_.number(node.index.factor_of(body_.outer[d])));
    }
  }
  const bool is_dense = vectorization_.is_dense(node.index);
  for (const auto& [term, factor] : node.index.terms) {
    const bool is_loop = body_.nodes[term].kind == Node::Kind::loop;
    if (is_loop && (is_dense || std::ranges::count(body_.outer, term) > 0)) continue;
    const bool counts_up = factor == 1 && vectorization_.level(term) == Level::element;
    names.factors[term] = counts_up ? "" : " * " + text_.number(factor);
  }
  if (node.kind == Node::Kind::inside || node.kind == Node::Kind::window)
    names.extent = text_.number(node.extent);
}

void IndexText::write_coordinate_function(const char* name, const std::vector<NodeId>& loops) {
  text_.line("const auto {} = [=](Index i) {{", name);
  text_.line("Coordinates<Index, {}> point;", loops.size());
  for (std::size_t d = loops.size() - 1; d > 0; --d) {
    const auto extent = static_cast<std::uint64_t>(body_.nodes[loops[d]].extent);
    const std::string size = text_.number(static_cast<std::int64_t>(extent));
    std::string quotient = "i / " + size;
    if (!layout_.has_wide_indices) {
      // Dividing 31 bits by a fixed number is a multiplication, an addition and a shift.
      const auto shift = static_cast<std::int64_t>(std::bit_width(extent - 1));
      const std::string magic =
          text_.number(static_cast<std::int64_t>((((1ULL << shift) - extent) << 32) / extent + 1));
      quotient = fmt::format("(__umulhi(i, {}) + i) >> {}", magic, text_.number(shift));
    }
    text_.line("const Index q{} = {};", d, quotient);
    text_.line("point.at[{0}] = i - q{0} * {1};", d, size);
    text_.line("i = q{};", d);
  }
  text_.line("point.at[0] = i;");
  text_.line("return point;");
  text_.line("}};");
}

void IndexText::write_coordinate_functions() {
  if (body_.has_rows) write_coordinate_function("outer", body_.outer);
  if (body_.inner.size() > 1) write_coordinate_function("inner", body_.inner);
}

void IndexText::write_row() {
  text_.line("const auto row = outer(min(top + threadIdx.y, rows - 1));");
  if (layout_.vector.uses_tiles)
    text_.line("const auto tile_row = outer(min(top + Tile::row(), rows - Tile::kRowsAtOnce));");
  for (NodeId id = 0; id < names_.size(); ++id) {
    if (!body_.nodes[id].has_index() || !is_in_row_part(body_.nodes[id])) continue;
    const std::string name = fmt::format("o{}", id - first_node_);
    text_.line("const Index {} = {};", name, std::exchange(names_[id].row_part, name));
  }
  const std::optional<NodeId> leader = layout_.vector.leader;
  if (leader) text_.line("const Index head = {} % N;", names_[*leader].row_part);
  text_.line("// A thread past the last row still takes part in the merges.");
  text_.line("const bool is_row = top + threadIdx.y < rows;");
  text_.line("const Index end = length{};", leader ? " + head" : "");
}

std::string IndexText::place(At at) const {
  if (at == At::tile) return "column";
  const std::string unbounded = fmt::format("i + {}", element_at(at));
  if (at == At::start || !layout_.vector.can_be_partial)
    return fmt::format("({}{})", unbounded, layout_.vector.leader ? " - head" : "");
  return layout_.vector.leader ? fmt::format("(min(max({}, head), end - 1) - head)", unbounded)
                               : fmt::format("min({}, end - 1)", unbounded);
}

std::string IndexText::coordinate(NodeId loop, At at) const {
  if (body_.inner.size() == 1) return place(at);
  const auto d = std::ranges::find(body_.inner, loop) - body_.inner.begin();
  if (at == At::tile || !vectorization_.stays_in_loop())
    return fmt::format("inner({}).at[{}]", place(at), d);
  return fmt::format("(inner(i).at[{}] + {})", d,
                     loop == body_.inner.back() ? element_at(at) : "0");
}

std::string IndexText::window(NodeId node, At at) const {
  const std::string& extent = names_[node].extent;
  if (vectorization_.is_whole(body_.nodes[node]))
    return fmt::format("(clamped({}, {} - N) + {})", index(node, At::first), extent,
                       element_at(at));
  if (at == At::start && vectorization_.level(node) == Level::element) return index(node, at);
  return fmt::format("clamped({}, {} - 1)", index(node, at), extent);
}

std::string IndexText::index(NodeId node, At at) const {
  const Names& names = names_[node];
  std::vector<std::string> parts;
  if (!names.row_part.empty()) parts.push_back(names.row_part);
  if (vectorization_.is_dense(body_.nodes[node].index)) parts.push_back(place(at));
  for (const auto& [term, factor] : names.factors) {
    const bool is_loaded = !body_.nodes[term].is_position();
    parts.push_back((is_loaded ? fmt::format("Index({})", value(term, at)) : value(term, at)) +
                    factor);
  }
  return parts.empty() ? "Index(0)" : fmt::format("({})", fmt::join(parts, " + "));
}

std::string IndexText::variable(NodeId node) const {
  return fmt::format("t{}", node - first_node_);
}

std::string IndexText::value(NodeId id, At at) const {
  const Node& node = body_.nodes[id];
  const Level level = vectorization_.level(id);
  if (level != Level::element && at != At::tile) at = At::first;
  switch (node.kind) {
    case Node::Kind::loop:
      return coordinate(id, at);
    case Node::Kind::part:
      return body_.split == KernelBody::Split::columns ? "tile" : "segment";
    case Node::Kind::index:
      return fmt::format("int64({})", index(id, at));
    case Node::Kind::inside:
      return fmt::format("({} < {})", index(id, at), names_[id].extent);
    case Node::Kind::window:
      return window(id, at);
    default:
      if (level != Level::element) return variable(id) + (level == Level::vector ? "[k]" : "");
      return fmt::format(
          fmt::runtime(node.kind == Node::Kind::load ? "element({}[k], e)" : "{}[k].at[e]"),
          variable(id));
  }
}

const char* IndexText::if_in_row() const {
  return layout_.vector.can_be_partial ? "if (live & 1 << e) " : "if (is_live) ";
}

}  // namespace streamsan::fusion
