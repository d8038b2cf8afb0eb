#pragma once

// On a GPU, which bytes an indexed op touches is a guess. Here its indices are at hand.

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include "events/access.h"

namespace streamsan::virtual_gpu {

class IndexedBytes {
 public:
  explicit IndexedBytes(const c10::FunctionSchema& schema);

  // Whether the op is one of those.
  explicit operator bool() const { return !rules_.empty(); }
  // Replaces the guesses about its operands. The arguments are the CPU's, and the op has taken
  // them.
  void refine(const torch::jit::Stack& arguments, std::vector<Access>& accesses) const;

  struct Rule;

 private:
  std::vector<std::pair<const Rule*, std::vector<std::size_t>>> rules_;  // with their arguments
};

}  // namespace streamsan::virtual_gpu
