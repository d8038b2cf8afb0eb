#include "fusion/kernels/access_text.h"

#include "fusion/graph/dtypes.h"

namespace streamsan::fusion {

AccessText::AccessText(const Program& program, const KernelBody& body, const LayoutClass& layout,
                       const Vectorization& vectorization, const IndexText& indices,
                       KernelText& text)
    : program_(program),
      body_(body),
      layout_(layout),
      vectorization_(vectorization),
      indices_(indices),
      text_(text) {
  // No pointer is __restrict__, since an output can take the place of an input.
  for (const Node& node : body.nodes) {
    if (!node.accesses_memory() || names_.contains(node.source)) continue;
    const bool writes = node.kind == Node::Kind::store;
    const std::string name = fmt::format("p{}", names_.size());
    names_[node.source] = text.parameter(
        fmt::format("{}{}*", writes ? "" : "const ", stored_type(node.dtype)), name,
        {writes ? KernelArgument::Kind::written : KernelArgument::Kind::read, node.source});
  }
}

void AccessText::write_generators() {
  using Part = KernelArgument::Kind;
  for (const Node& node : body_.nodes) {
    if (node.kind != Node::Kind::random || names_.contains(node.source)) continue;
    const std::string name = fmt::format("random{}", names_.size());
    const std::uint32_t draw = program_.steps[node.source].input;
    for (const auto& [part, suffix] :
         {std::pair(Part::seed, "_seed"), std::pair(Part::offset, "_offset"),
          std::pair(Part::graph_offset, "_in_graph"), std::pair(Part::threads, "_threads")})
      text_.parameter("int64", name + suffix, {part, draw});
    text_.line("const Philox<Index, {1}> {0}({0}_seed, {0}_offset, {0}_in_graph, {0}_threads);",
               name, program_.draws[draw].at_once);
    names_[node.source] = name;
  }
}

std::string AccessText::address(NodeId node, IndexText::At at) const {
  return fmt::format("{} + {}", names_.at(body_.nodes[node].source), indices_.index(node, at));
}

std::string AccessText::single(NodeId node, IndexText::At at) const {
  if (body_.nodes[node].kind == Node::Kind::load) return fmt::format("*({})", address(node, at));
  return fmt::format("{}.one({})", names_.at(body_.nodes[node].source), indices_.index(node, at));
}

void AccessText::for_elements(const std::string& statement) {
  text_.line("#pragma unroll");
  text_.line("for (int e = 0; e < N; ++e) {}", statement);
}

// A vector can pass the end of a row. Being aligned, it stays in its page.
void AccessText::start_load(NodeId node) {
  using enum IndexText::At;
  const std::string name = indices_.variable(node);
  const Reach reach = vectorization_.reach(body_.nodes[node]);
  if (reach == Reach::vector) {
    text_.line("{}[k] = load_vector<N>({});", name, address(node, start));
  } else if (reach == Reach::unaligned) {
    text_.line("{}_halves[k].load({}, {});", name, address(node, first), address(node, last));
  } else {
    for_elements(fmt::format("{}[k].at[e] = {};", name, single(node, element)));
  }
}

void AccessText::finish_load(NodeId node) {
  if (vectorization_.reach(body_.nodes[node]) != Reach::unaligned) return;
  text_.line("{0}[k] = {0}_halves[k].from({1});", indices_.variable(node),
             address(node, IndexText::At::start));
}

bool AccessText::draws_vectors(NodeId node) const {
  return vectorization_.reach(body_.nodes[node]) == Reach::vector && layout_.vector.width % 4 == 0;
}

void AccessText::draw_vector(NodeId node) {
  text_.line("#pragma unroll");
  text_.line("for (int e = 0; e < N; e += 4) {}.four({}[k].at + e, {} + e);",
             names_.at(body_.nodes[node].source), indices_.variable(node),
             indices_.index(node, IndexText::At::start));
}

void AccessText::store(NodeId node) {
  using enum IndexText::At;
  const std::string name = indices_.variable(node);
  if (vectorization_.reach(body_.nodes[node]) != Reach::vector) {
    for_elements(
        fmt::format("{}*({}) = {}[k].at[e];", indices_.if_in_row(), address(node, element), name));
  } else if (layout_.vector.can_be_partial) {
    text_.line("store_some({}, {}[k], live);", address(node, start), name);
  } else {
    text_.line("if (is_live) store_vector({}, {}[k]);", address(node, start), name);
  }
}

void AccessText::store_single(NodeId id) {
  const Node& node = body_.nodes[id];
  text_.line("if ({} == 0 && is_row) narrow(*({}), {}{});",
             body_.split == KernelBody::Split::segments ? "threadIdx.x" : "first",
             address(id, IndexText::At::first), indices_.value(node.operands[0]), node.code);
}

// The statement is for the thread's vector `n`, or its element `n` if the tile has no vectors.
void AccessText::for_tile(const std::string& statement) {
  text_.line("#pragma unroll");
  text_.line("for (int n = 0; n < K * N / Tile::kRowsAtOnce; ++n) {{");
  text_.line("const Index wanted = left + Tile::column(n), column = min(wanted, length - 1);");
  text_.line("{}", statement);
  text_.line("}}");
}

void AccessText::start_tile_load(NodeId node) {
  for_tile(fmt::format(fmt::runtime(layout_.has_tile_vectors ? "{}[n] = load_with_line<N>({});"
                                                             : "{}[n / N].at[n % N] = *({});"),
                       indices_.variable(node), address(node, IndexText::At::tile)));
}

void AccessText::finish_tile_load(NodeId node) {
  text_.line("Tile::to_rows({}, scratch);", indices_.variable(node));
}

void AccessText::store_tile(NodeId node) {
  text_.line("Tile::from_rows({}, scratch);", indices_.variable(node));
  for_tile("if (wanted < length && top + Tile::row() < rows) " +
           fmt::format(fmt::runtime(layout_.has_tile_vectors ? "store_vector({}, {}[n]);"
                                                             : "*({}) = {}[n / N].at[n % N];"),
                       address(node, IndexText::At::tile), indices_.variable(node)));
}

}  // namespace streamsan::fusion
