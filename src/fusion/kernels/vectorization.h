#pragma once

// A thread works on vectors: a few neighbouring points of the innermost loop. This finds which
// values are the same throughout a vector, and how a tensor's elements for it can be reached.

#include "fusion/kernels/body.h"

namespace streamsan::fusion {

// How often a value changes.
enum class Level : std::uint8_t { row, vector, element };

enum class Reach : std::uint8_t {
  single,      // one element for the whole row, or the whole vector
  vector,      // one aligned access
  unaligned,   // two aligned loads, and a shift
  gathered,    // each element on its own
  indirect,    // likewise, at an index that was itself loaded for that element
  transposed,  // the block accesses a tile along the other dimension, through shared memory
};

struct VectorShape {
  unsigned width = 1;
  // An access whose vectors are kept aligned in every row. A row then begins inside a vector.
  std::optional<NodeId> leader;
  bool can_be_partial = false;  // the first or last vector has points outside the row
  bool uses_tiles = false;
};

class Vectorization {
 public:
  Vectorization(const KernelBody& body, const VectorShape& shape);

  [[nodiscard]] Level level(NodeId node) const { return levels_[node]; }
  [[nodiscard]] Reach reach(const Node& access) const;
  // Whether the inner loops add up to the place in the row.
  [[nodiscard]] bool is_dense(const Affine& index) const;
  // Whether no vector crosses from one turn of an inner loop to the next.
  [[nodiscard]] bool stays_in_loop() const { return stays_in_loop_; }
  // Whether each vector is wholly inside the window, or wholly outside.
  [[nodiscard]] bool is_whole(const Node& window) const;
  [[nodiscard]] bool has_indirect_accesses() const;

 private:
  [[nodiscard]] Level level_of(const Node& node) const;
  [[nodiscard]] Level level_of(const Affine& index) const;
  [[nodiscard]] bool is_indirect(const Affine& index) const;
  [[nodiscard]] bool counts_up(const Affine& index) const;
  [[nodiscard]] bool is_aligned(const Affine& index) const;

  const KernelBody& body_;
  VectorShape shape_;
  bool stays_in_loop_;
  std::vector<Level> levels_;
};

}  // namespace streamsan::fusion
