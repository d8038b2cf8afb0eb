#pragma once

#include <utility>
#include <vector>

#include "capture/thread/op_stack.h"

namespace streamsan {

// Collectives whose kernel NCCL launches only when their group ends.
class CollectiveGroup {
 public:
  void add(NameId op, Operands& operands) {
    if (std::exchange(is_launched_, false)) accesses_.clear();
    op_ = op;
    operands.append_device_accesses(accesses_);
  }

  [[nodiscard]] bool empty() const { return accesses_.empty(); }
  [[nodiscard]] NameId op() const { return op_; }

  // Returns what the group's kernel touches.
  const std::vector<Access>& launch() {
    is_launched_ = true;
    return accesses_;
  }

  // Returns whether a kernel was launched for it.
  bool end() {
    accesses_.clear();
    return std::exchange(is_launched_, false);
  }

 private:
  std::vector<Access> accesses_;
  NameId op_{};
  bool is_launched_ = false;
};

}  // namespace streamsan
