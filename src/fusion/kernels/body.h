#pragma once

// What a kernel computes at one point of its loops, as single values.

#include "fusion/graph/program.h"
#include "fusion/kernels/affine.h"

namespace streamsan::fusion {

// How many values a stored tensor has.
enum class Span : std::uint8_t {
  element,  // one for each point
  row,      // one for each row, or for each segment of a row
  column,   // one for each place in a row, for each block's share of the rows
};

struct Node {
  enum class Kind : std::uint8_t {
    loop,        // counts up to `extent`
    part,        // which share of a partial reduction the block has
    index,       // `index` as a value
    inside,      // whether `index` is from zero to below `extent`
    window,      // `index`, clamped to that range
    scalar,      // the value of the step `source`
    load,        // from the tensor `source`, at `index`
    random,      // the number `index` of the step `source`
    compute,     // `code` of its operands
    reduce,      // an accumulator that takes the row
    accumulate,  // one for each column, that takes the block's rows
    store,       // of its operand to `source`, at `index`; `code` names an accumulator's field
  };

  Kind kind = Kind::compute;
  DType dtype = DType::int64;
  std::string code;
  std::vector<NodeId> operands;
  Affine index;
  std::int64_t extent = 0;  // for any node that is part of an index: its values are below this
  StepId source = 0;
  unsigned alignment = 16;
  Span span = Span::element;
  bool merges = false;
  bool rounds = false;

  std::uint64_t loops = 0;  // a bit for each that it depends on
  unsigned pass = 0;        // how many reductions, one after the other, it waits for

  [[nodiscard]] bool accesses_memory() const { return kind == Kind::load || kind == Kind::store; }
  [[nodiscard]] bool has_index() const {
    return accesses_memory() || kind == Kind::random || kind == Kind::index ||
           kind == Kind::inside || kind == Kind::window;
  }
  // Such a node is a formula in the thread's position, which is written out wherever it is used.
  [[nodiscard]] bool is_position() const { return kind <= Kind::window; }
};

struct KernelBody {
  // Where it leaves a reduction to a second kernel.
  enum class Split : std::uint8_t { none, columns, segments };

  std::vector<Node> nodes;  // each after those that it uses; the loops are first
  // The loops over rows, and those within a row, from the slowest. Without rows, all are inner.
  std::vector<NodeId> outer;
  std::vector<NodeId> inner;
  bool has_rows = false;
  Split split = Split::none;
  std::int64_t parts = 1;

  [[nodiscard]] std::int64_t extent_of(const std::vector<NodeId>& loops) const {
    std::int64_t count = 1;
    for (const NodeId loop : loops) count *= nodes[loop].extent;
    return count;
  }
  [[nodiscard]] std::int64_t rows() const { return extent_of(outer); }
  [[nodiscard]] std::int64_t length() const { return extent_of(inner); }
  [[nodiscard]] bool has(Node::Kind kind) const {
    return std::ranges::count(nodes, kind, &Node::kind) > 0;
  }
  [[nodiscard]] bool has_only_loops(const Affine& index) const {
    return std::ranges::all_of(index.terms, [&](const Affine::Term& term) {
      return nodes[term.node].kind == Node::Kind::loop;
    });
  }
  // Whether the values of a tensor are part of the index.
  [[nodiscard]] bool is_looked_up(const Affine& index) const {
    return std::ranges::any_of(index.terms, [&](const Affine::Term& term) {
      return !nodes[term.node].is_position() || is_looked_up(nodes[term.node].index);
    });
  }
  [[nodiscard]] static std::uint64_t bits_of(const std::vector<NodeId>& loops) {
    std::uint64_t bits = 0;
    for (const NodeId loop : loops) bits |= std::uint64_t{1} << loop;
    return bits;
  }
  // The largest value that an index can have.
  [[nodiscard]] std::int64_t highest(const Affine& index) const {
    std::int64_t value = index.constant;
    for (const auto& [node, factor] : index.terms) value += factor * (nodes[node].extent - 1);
    return value;
  }
};

// With columns to accumulate, a block must hold a whole row to reduce that too.
inline constexpr std::int64_t kLongestRowBesideColumns = 8192;

}  // namespace streamsan::fusion
