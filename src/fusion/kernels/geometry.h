#pragma once

// How a kernel's threads share its elements.

#include <array>

#include "fusion/kernels/schedule.h"

namespace streamsan::fusion {

enum class Walk : std::uint8_t {
  flat,          // no reduction
  rows,          // a row stays in the registers of one block, or of part of one
  cluster_rows,  // in those of several blocks
  long_rows,     // it is read again for each pass
};

// How a thread reaches its neighbouring elements of a tensor.
enum class Reach : std::uint8_t {
  uniform,   // one element for the whole row, or for a whole flat kernel
  dense,     // a vector at the flat index itself
  vector,    // a vector at a computed offset
  repeated,  // one element at a computed offset
  gathered,  // each element at its own
};

// All that the code depends on. Sizes are not among it.
struct LayoutClass {
  struct Port {
    Reach reach = Reach::uniform;
    bool is_streamed = false;  // each element is used once, so it comes from DRAM
  };

  Walk walk = Walk::flat;
  unsigned width = 1;    // elements in a vector
  unsigned vectors = 1;  // for each thread
  unsigned rank = 1;     // after merging; without the row's own dimension
  bool has_wide_indices = false;
  bool has_ragged_rows = false;  // a row begins and ends inside vectors, at the same places in all
  bool is_lean = false;  // it must make do with the registers that keep enough rows in flight
  std::vector<Port> ports;
};

struct LaunchShape {
  unsigned blocks = 1;
  std::array<unsigned, 2> threads{1, 1};
  unsigned cluster = 1;
};

struct Geometry {
  LayoutClass layout;
  LaunchShape launch;
  Sizes sizes;                 // merged, and followed by the row's length if it reduces
  std::vector<Sizes> strides;  // of each port, likewise
};

// `alignments` are those of the ports' first elements, in bytes. Throws Unfusible.
Geometry lay_out(const KernelBody& body, const std::vector<unsigned>& alignments,
                 bool has_clusters);

}  // namespace streamsan::fusion
