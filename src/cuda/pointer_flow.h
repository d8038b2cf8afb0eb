#pragma once

#include <bitset>
#include <vector>

#include "cuda/ptx.h"

namespace streamsan::cuda {

// Which of a kernel's parameters each value derives from, whatever the order of the instructions.
class PointerFlow {
 public:
  using Value = std::size_t;
  static constexpr std::size_t kMaxParameters = 511;

  Value add_value();
  Value add_parameter();
  // An operand of a computation.
  void feeds(Value operand, Value result) { values_[operand].results.push_back(result); }
  // One of the values that a register can hold.
  void assigns(Value result, Value target);
  void uses(Value value, PointerUse use) { uses_.emplace_back(value, use); }

  std::vector<PointerUse> solve();

 private:
  // The last bit says that the value is one of several pointers, and we cannot tell which.
  using Origins = std::bitset<kMaxParameters + 1>;
  struct Node {
    Origins origins;
    std::vector<Value> results;
    std::vector<Value> assignments;
  };

  void spread();

  std::vector<Node> values_;
  std::vector<std::pair<Value, PointerUse>> uses_;
  std::size_t parameters_ = 0;
};

}  // namespace streamsan::cuda
