// A thread has K vectors of N elements. The body runs in passes over them, with a merge of
// accumulators after each pass but the last.

#include "fusion/kernels/codegen.h"

#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/access_text.h"
#include "fusion/kernels/loop_order.h"

namespace streamsan::fusion {
namespace {

class Generator {
 public:
  Generator(const Program& program, const KernelBody& body, const Geometry& geometry,
            KernelText& text)
      : body_(body),
        nodes_(body.nodes),
        geometry_(geometry),
        layout_(geometry.layout),
        text_(text),
        vectorization_(body, layout_.vector),
        indices_(body, layout_, vectorization_, text),
        accesses_(program, body, layout_, vectorization_, indices_, text) {}

  void write() {
    write_top();
    const bool has_columns = body_.split == KernelBody::Split::columns;
    if (has_columns) {
      for (const NodeId id : all(Kind::accumulate))
        text_.line("Elements<{}, N> {}[K];", accumulator(id), indices_.variable(id));
      const std::string tiles = text_.number(body_.parts, "tiles");
      text_.line("for (Index top = tile * blockDim.y; top < rows; top += {} * blockDim.y) {{",
                 tiles);
    } else if (body_.has_rows) {
      text_.line("const Index top = tile * blockDim.y;");
    }
    body_.has_rows ? indices_.write_row() : text_.line("const Index end = length, is_row = true;");
    for (NodeId id = 0; id < nodes_.size(); ++id) declare(id);
    for (unsigned pass = 0; pass <= last_pass(); ++pass) write_pass(pass);
    if (!has_columns) return;
    // The next row's merges use the same shared memory.
    if (body_.has(Kind::reduce)) text_.line("__syncthreads();");
    text_.line("}}");
    write_column_stores();
  }

 private:
  using Kind = Node::Kind;
  using At = IndexText::At;
  using Nodes = std::set<NodeId>;

  [[nodiscard]] Level level(NodeId id) const { return vectorization_.level(id); }
  [[nodiscard]] Reach reach(NodeId id) const { return vectorization_.reach(nodes_[id]); }
  [[nodiscard]] unsigned last_pass() const {
    return std::ranges::max(nodes_, {}, &Node::pass).pass;
  }
  [[nodiscard]] std::string accumulator(NodeId id) const {
    return fmt::format("{}<{}>", nodes_[id].code, register_type(nodes_[id].dtype));
  }

  [[nodiscard]] Nodes where(auto&& test) const {
    Nodes found;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (test(id, nodes_[id])) found.insert(id);
    }
    return found;
  }
  [[nodiscard]] Nodes all(Kind kind) const {
    return where([&](NodeId, const Node& node) { return node.kind == kind; });
  }

  void write_top() {
    for (const NodeId id : all(Kind::scalar)) {
      text_.parameter(register_type(nodes_[id].dtype), indices_.variable(id),
                      {KernelArgument::Kind::scalar, nodes_[id].source});
      written_.insert(id);
    }
    text_.number(body_.length(), "length");
    if (body_.has_rows) text_.number(body_.rows(), "rows");
    if (body_.has_rows && layout_.has_segments) {
      text_.line("const Index segment = block % {0}, tile = block / {0};",
                 text_.number(geometry_.segments, "segments"));
    } else {
      text_.line("const Index {} = block, {} = 0;", body_.has_rows ? "tile" : "segment",
                 body_.has_rows ? "segment" : "tile");
    }
    text_.line(
        "const Index step = blockDim.x * N, first = segment * (step * K) + threadIdx.x * N;");
    if (!layout_.streams_rows) text_.line("const Index left = segment * (step * K);");
    if (layout_.has_clusters) text_.line("auto* mailboxes = open_mailboxes<{}>();", last_pass());
    if (layout_.vector.uses_tiles) {
      text_.line("using Tile = Transposer<K, N, {}, {}, {}>;", geometry_.launch.threads[0],
                 kTileRows, layout_.has_tile_vectors ? "N" : "1");
      unsigned widest = 0;
      for (NodeId id = 0; id < nodes_.size(); ++id) {
        if (nodes_[id].accesses_memory() && reach(id) == Reach::transposed)
          widest = std::max(widest, bytes_of(nodes_[id].dtype));
      }
      text_.line("__shared__ Tile::Scratch<{}> scratch[1];", widest);
    }
    accesses_.write_generators();
    indices_.write_coordinate_functions();
  }

  [[nodiscard]] bool is_used_in_later_pass(NodeId id) const {
    return std::ranges::any_of(nodes_, [&](const Node& user) {
      return user.kind != Kind::reduce && user.pass > nodes_[id].pass &&
             std::ranges::count(user.operands, id) > 0;
    });
  }

  void declare(NodeId id) {
    const Node& node = nodes_[id];
    if (node.is_position() || node.kind == Kind::accumulate || node.span == Span::column) return;
    const std::string name = indices_.variable(id);
    if (node.kind == Kind::reduce) text_.line("{} {};", accumulator(id), name);
    if (level(id) == Level::vector) text_.line("{} {}[K];", register_type(node.dtype), name);
    if (level(id) != Level::element) return;
    // A cluster needs its registers for the loads that overlap its merges.
    if (layout_.has_clusters && node.kind == Kind::compute && is_half(node.dtype) &&
        is_used_in_later_pass(id)) {
      text_.line("Packed<{}, N> {}_packed[K];", stored_type(node.dtype), name);
      packed_.insert(id);
    }
    if (!node.accesses_memory())
      return text_.line("Elements<{}, N> {}[K];", register_type(node.dtype), name);
    text_.line("Vector<{}, N> {}[K];", stored_type(node.dtype), name);
    if (reach(id) == Reach::unaligned)
      text_.line("Unaligned<{}, N> {}_halves[K];", stored_type(node.dtype), name);
  }

  [[nodiscard]] std::string expression(NodeId id) const {
    const Node& node = nodes_[id];
    const At at = level(id) == Level::element ? At::element : At::first;
    if (node.kind != Kind::compute) return fmt::format("widen({})", accesses_.single(id, at));
    const char* type = register_type(node.dtype);
    std::string text;
    for (std::size_t i = 0; i < node.code.size(); ++i) {
      if (node.code[i] != '$') {
        text += node.code[i];
      } else {
        const char mark = node.code[++i];
        text += mark == 'T' ? type : indices_.value(node.operands.at(mark - '0'));
      }
    }
    text = fmt::format("{}({})", type, text);
    return node.rounds && is_half(node.dtype)
               ? fmt::format("round_{}({})", stored_type(node.dtype), text)
               : text;
  }

  // These, and all that they use and that is not at hand.
  [[nodiscard]] Nodes needed_for(Nodes wanted) const {
    Nodes needed;
    while (!wanted.empty()) {
      const NodeId id = wanted.extract(std::prev(wanted.end())).value();
      if (written_.contains(id)) continue;
      if (!nodes_[id].is_position()) needed.insert(id);
      wanted.insert(nodes_[id].operands.begin(), nodes_[id].operands.end());
      for (const Affine::Term& term : nodes_[id].index.terms) wanted.insert(term.node);
    }
    return needed;
  }

  void write_row_values(const Nodes& wanted) {
    for (const NodeId id : needed_for(wanted)) {
      if (level(id) != Level::row || nodes_[id].kind == Kind::reduce) continue;
      written_.insert(id);
      if (nodes_[id].kind == Kind::store) {
        accesses_.store_single(id);
      } else {
        text_.line("const {} {} = {};", register_type(nodes_[id].dtype), indices_.variable(id),
                   expression(id));
      }
    }
  }

  void open_vectors() {
    text_.line("#pragma unroll");
    text_.line("for (int k = 0; k < K; ++k) {{");
    // A vector past the end repeats the first, and drops its results. A branch would cost
    // registers.
    text_.line("const bool is_live = is_row && left + threadIdx.x * N + k * step < end;");
    text_.line("const Index i = is_live ? left + threadIdx.x * N + k * step : 0;");
    if (layout_.vector.can_be_partial)
      text_.line("const unsigned live = is_live ? bits_between<N>({}, end - i) : 0;",
                 layout_.vector.leader ? "head - min(head, i)" : "0");
  }

  void open_elements() {
    text_.line("#pragma unroll");
    text_.line("for (int e = 0; e < N; ++e) {{");
  }

  // What comes from DRAM is asked for at once, and a weight only in the pass that uses it.
  [[nodiscard]] Nodes loads_for(const Nodes& work) const {
    return where([&](NodeId id, const Node& node) {
      return node.kind == Kind::load && level(id) != Level::row && reach(id) != Reach::indirect &&
             !written_.contains(id) &&
             (work.contains(id) || (is_streamed(body_, node) && !layout_.streams_rows));
    });
  }

  void write_loads(const Nodes& loads) {
    if (loads.empty()) return;
    write_row_values(loads);
    const Nodes needed = needed_for(loads);
    const auto is_tile = [&](NodeId id) {
      return loads.contains(id) && reach(id) == Reach::transposed;
    };
    for (const NodeId id : loads) {
      if (is_tile(id)) accesses_.start_tile_load(id);
    }
    if (!std::ranges::all_of(needed, is_tile)) {
      open_vectors();
      for (const NodeId id : needed) {
        if (level(id) == Level::vector) text_.line("{} = {};", indices_.value(id), expression(id));
        if (level(id) == Level::element && !is_tile(id)) accesses_.start_load(id);
      }
      text_.line("}}");
      // This never traps. It keeps the assembler from putting loads off to save registers.
      if (layout_.vectors > 1) text_.line("if (length == 0) __trap();");
    }
    for (const NodeId id : loads) {
      if (is_tile(id)) accesses_.finish_tile_load(id);
    }
    written_.insert(needed.begin(), needed.end());
    unfinished_ = loads;
  }

  void write_element(NodeId id) {
    const Node& node = nodes_[id];
    std::vector<std::string> operands;
    for (const NodeId operand : node.operands) operands.push_back(indices_.value(operand));
    if (node.kind == Kind::reduce || node.kind == Kind::accumulate) {
      const bool knows_count =
          node.kind == Kind::reduce && !layout_.streams_rows && !layout_.vector.can_be_partial;
      const std::string call = node.merges ? fmt::format("merge({{{}}})", fmt::join(operands, ", "))
                                           : fmt::format("take({}, {})", operands[0],
                                                         knows_count ? "k * N + e + 1" : "0");
      text_.line("{}{}.{};", indices_.if_in_row(), indices_.value(id), call);
    } else if (node.kind == Kind::store) {
      text_.line("narrow({}, {}{});", indices_.value(id), operands[0], node.code);
    } else if (node.kind == Kind::load) {
      text_.line("{}[k].at[e] = {};", indices_.variable(id), accesses_.single(id, At::element));
    } else if (node.kind != Kind::random || !accesses_.draws_vectors(id)) {
      text_.line("{} = {};", indices_.value(id), expression(id));
    }
  }

  void write_vectors(const Nodes& work) {
    open_vectors();
    for (const NodeId id : work) {
      if (level(id) == Level::vector) text_.line("{} = {};", indices_.value(id), expression(id));
      if (nodes_[id].kind == Kind::random && accesses_.draws_vectors(id)) accesses_.draw_vector(id);
    }
    for (const NodeId id : std::exchange(unfinished_, {})) accesses_.finish_load(id);
    for (const NodeId id : packed_) {
      if (written_.contains(id))
        text_.line("{0}_packed[k].restore({0}[k]);", indices_.variable(id));
    }
    open_elements();
    for (const NodeId id : work) {
      if (level(id) != Level::vector) write_element(id);
    }
    text_.line("}}");
    for (const NodeId id : packed_) {
      if (work.contains(id)) text_.line("{0}_packed[k].keep({0}[k]);", indices_.variable(id));
    }
    const Nodes stores = where(
        [&](NodeId id, const Node& node) { return node.kind == Kind::store && work.contains(id); });
    for (const NodeId id : stores) {
      if (reach(id) != Reach::transposed) accesses_.store(id);
    }
    text_.line("}}");
    for (const NodeId id : stores) {
      if (reach(id) == Reach::transposed) accesses_.store_tile(id);
    }
    written_.insert(work.begin(), work.end());
  }

  // What a pass works towards: the stores that can be made, and the next reductions.
  [[nodiscard]] Nodes goals_of(unsigned pass) const {
    return where([&](NodeId, const Node& node) {
      const bool is_result =
          node.kind == Kind::accumulate || (node.kind == Kind::store && node.span == Span::element);
      return node.kind == Kind::reduce ? node.pass == pass + 1 : is_result && node.pass == pass;
    });
  }

  void write_pass(unsigned pass) {
    Nodes goals = goals_of(pass);
    const Nodes row_values = where([&](NodeId id, const Node& node) {
      return level(id) == Level::row && node.pass == pass && node.kind != Kind::reduce;
    });
    write_row_values(where([&](NodeId id, const Node& node) {
      return row_values.contains(id) && node.kind == Kind::load;
    }));
    if (goals.empty()) return write_row_values(row_values);
    if (layout_.streams_rows) {
      write_row_values(row_values);
      text_.line("for (Index left = segment * (step * K); left < end; left += {}step * K) {{",
                 layout_.has_segments ? "segments * " : "");
    }
    write_loads(loads_for(needed_for(goals)));
    write_row_values(row_values);
    write_vectors(needed_for(goals));
    if (layout_.streams_rows) {
      text_.line("}}");
      std::erase_if(written_, [&](NodeId id) { return level(id) != Level::row; });
    }
    if (layout_.has_clusters) write_loads(loads_for(needed_for(goals_of(pass + 1))));
    std::erase_if(goals, [&](NodeId id) { return nodes_[id].kind != Kind::reduce; });
    write_merge(goals);
  }

  // All in one, so that the threads wait for each other once.
  void write_merge(const Nodes& reductions) {
    if (reductions.empty()) return;
    std::vector<std::string> names;
    for (const NodeId id : reductions) names.push_back(indices_.variable(id));
    const unsigned pass = nodes_[*reductions.begin()].pass;
    const std::string packed = fmt::format("pack({})", fmt::join(names, ", "));
    const std::string merged = layout_.has_clusters
                                   ? fmt::format("across_cluster<{}, {}>({}, mailboxes)", pass,
                                                 layout_.vector.uses_tiles ? kTileRows : 1, packed)
                                   : fmt::format("across_block<{}>({})", pass, packed);
    text_.line("unpack({}, {});", merged, fmt::join(names, ", "));
  }

  void write_column_stores() {
    for (const NodeId id : all(Kind::accumulate))
      text_.line("across_rows({});", indices_.variable(id));
    const Nodes stores = where([](NodeId, const Node& node) { return node.span == Span::column; });
    text_.line("const Index end = length, is_row = threadIdx.y == 0;");
    for (const NodeId id : stores)
      text_.line("Vector<{}, N> {}[K];", stored_type(nodes_[id].dtype), indices_.variable(id));
    write_vectors(stores);
  }

  const KernelBody& body_;
  const std::vector<Node>& nodes_;
  const Geometry& geometry_;
  const LayoutClass& layout_;
  KernelText& text_;
  Vectorization vectorization_;
  IndexText indices_;
  AccessText accesses_;
  Nodes packed_;
  Nodes unfinished_;  // loads
  Nodes written_;     // whose values are in variables
};

}  // namespace

KernelSource generate(const Program& program, const KernelBody& body, const Geometry& geometry) {
  KernelSource source{geometry.layout};
  Generator(program, body, geometry, source.text).write();
  return source;
}

std::string KernelSource::code(bool is_batch) const {
  std::vector<std::string> declarations;
  for (const auto& [type, name, argument] : text.parameters()) {
    declarations.push_back(
        is_batch ? fmt::format("  const auto {} = word_as<{}>(batch.words[place][{}]);\n", name,
                               type, declarations.size())
                 : fmt::format("{} {}", type, name));
  }
  const std::string head = is_batch
                               ? fmt::format(
                                     "const __grid_constant__ Batch<{}, {}> batch) {{\n"
                                     "  const unsigned place = batch.place(), block = blockIdx.x - "
                                     "batch.first_blocks[place];\n{}",
                                     kBatchPlaces, declarations.size(), fmt::join(declarations, ""))
                               : fmt::format("{}) {{\n  const unsigned block = blockIdx.x;\n",
                                             fmt::join(declarations, ",\n    "));
  return fmt::format(
      "using Index = unsigned{};\nconstexpr int K = {}, N = {};\n"
      "extern \"C\" __global__ void __launch_bounds__({}{}) {}(\n    {}{}}}\n",
      layout.has_wide_indices ? " long long" : "", layout.vectors, layout.vector.width,
      layout.most_threads,
      layout.fewest_blocks > 1 ? fmt::format(", {}", layout.fewest_blocks) : "", kKernelName, head,
      text.lines());
}

}  // namespace streamsan::fusion
