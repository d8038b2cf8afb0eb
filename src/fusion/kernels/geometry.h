#pragma once

// How a kernel's threads share its points. The threads along x run along a row, and those along y
// have neighbouring rows.

#include <array>

#include "fusion/kernels/vectorization.h"

namespace streamsan::fusion {

// All that the code depends on, beside the body. Sizes are not among it.
struct LayoutClass {
  VectorShape vector;
  unsigned vectors = 1;       // for each thread
  bool has_segments = false;  // several blocks share a row
  bool has_clusters = false;  // and they merge their accumulators
  bool streams_rows = false;  // a row does not stay in registers, but is read again for each pass
  bool has_tile_vectors = false;  // transposed tensors are accessed in vectors too
  bool has_wide_indices = false;
  unsigned most_threads = 1024;  // in a block
  unsigned fewest_blocks = 1;    // that a multiprocessor must have the registers for
};

struct LaunchShape {
  unsigned blocks = 1;
  std::array<unsigned, 2> threads{1, 1};
  unsigned cluster = 1;
};

struct Geometry {
  LayoutClass layout;
  LaunchShape launch;
  unsigned segments = 1;
};

// Of a block that transposes.
inline constexpr std::int64_t kTileRows = 16;

// Also merges and reorders the body's loops. Throws Unfusible.
Geometry lay_out(KernelBody& body, bool has_clusters);

}  // namespace streamsan::fusion
