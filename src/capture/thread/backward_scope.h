#pragma once

#include <utility>
#include <vector>

#include "events/ids.h"

namespace streamsan {

// The lines that the backward node on this thread stands for.
class BackwardScope {
 public:
  // `node` identifies it until leave().
  void enter(const void* node, StackId forward) { nodes_.emplace_back(node, forward); }
  // Does nothing unless that is the innermost node.
  void leave(const void* node) {
    if (!nodes_.empty() && nodes_.back().first == node) nodes_.pop_back();
  }
  void set_caller(StackId caller) { caller_ = caller; }

  // Of the op that made the node.
  [[nodiscard]] StackId forward() const {
    return nodes_.empty() ? StackId{} : nodes_.back().second;
  }
  // Of backward(), if that call is on another thread.
  [[nodiscard]] StackId caller() const { return caller_; }

 private:
  std::vector<std::pair<const void*, StackId>> nodes_;
  StackId caller_{};
};

}  // namespace streamsan
