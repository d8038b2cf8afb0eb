#pragma once

// Writes a kernel's indices. Every size, stride and offset in them is a parameter.
//
// In the generated code, `i` is where the vector `k` starts, and `e` is an element of it. The row's
// points are from `head` to before `end`.

#include <map>

#include "fusion/kernels/geometry.h"
#include "fusion/kernels/kernel_text.h"

namespace streamsan::fusion {

class IndexText {
 public:
  // The point that an index is for.
  enum class At : std::uint8_t {
    element,  // `e`, or the nearest that is inside the row and all windows
    first,    // likewise, the first of the vector
    last,
    start,  // the first of the vector, even if it is outside
    tile,   // `column` of the row that the thread accesses for a transposition
  };

  IndexText(const KernelBody& body, const LayoutClass& layout, const Vectorization& vectorization,
            KernelText& text);

  // The functions that turn a count into the loops' coordinates.
  void write_coordinate_functions();
  // The parts of indices that are the same for a whole row, which needs `top`.
  void write_row();

  [[nodiscard]] std::string index(NodeId node, At at) const;
  // The value of any node.
  [[nodiscard]] std::string value(NodeId node, At at = At::element) const;
  [[nodiscard]] std::string variable(NodeId node) const;
  // A test of whether element `e` is inside the row, for the front of a statement.
  [[nodiscard]] const char* if_in_row() const;

 private:
  struct Names {
    std::string row_part;
    std::map<NodeId, std::string> factors;  // none for a factor of one along the vector
    std::string extent;
  };

  void name_parameters(NodeId id);
  void write_coordinate_function(const char* name, const std::vector<NodeId>& loops);
  [[nodiscard]] bool is_in_row_part(const Node& node) const;
  [[nodiscard]] std::string place(At at) const;
  [[nodiscard]] std::string coordinate(NodeId loop, At at) const;
  [[nodiscard]] std::string window(NodeId node, At at) const;

  const KernelBody& body_;
  const LayoutClass& layout_;
  const Vectorization& vectorization_;
  KernelText& text_;
  std::vector<Names> names_;
  NodeId first_node_ = 0;  // after the loops, whose number does not show in the code
};

}  // namespace streamsan::fusion
