#pragma once

// Writes a kernel's loads, stores and draws of random numbers.

#include "fusion/kernels/index_text.h"

namespace streamsan::fusion {

class AccessText {
 public:
  AccessText(const Program& program, const KernelBody& body, const LayoutClass& layout,
             const Vectorization& vectorization, const IndexText& indices, KernelText& text);

  // Once, at the top of the kernel.
  void write_generators();
  // Of a load or a random number, at one point.
  [[nodiscard]] std::string single(NodeId node, IndexText::At at) const;

  // These are for the vector `k`. A load has two halves, so that all are on their way before the
  // first is waited for.
  void start_load(NodeId node);
  void finish_load(NodeId node);
  [[nodiscard]] bool draws_vectors(NodeId node) const;
  void draw_vector(NodeId node);
  void store(NodeId node);

  // These are for all vectors, and every thread of the block must run them.
  void start_tile_load(NodeId node);
  void finish_tile_load(NodeId node);
  void store_tile(NodeId node);

  void store_single(NodeId node);

 private:
  [[nodiscard]] std::string address(NodeId node, IndexText::At at) const;
  void for_elements(const std::string& statement);
  void for_tile(const std::string& statement);

  const Program& program_;
  const KernelBody& body_;
  const LayoutClass& layout_;
  const Vectorization& vectorization_;
  const IndexText& indices_;
  KernelText& text_;
  std::map<StepId, std::string> names_;  // of pointers and generators
};

}  // namespace streamsan::fusion
