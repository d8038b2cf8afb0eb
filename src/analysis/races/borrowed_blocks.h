#pragma once

#include <map>
#include <memory>

#include "analysis/races/graph_nodes.h"
#include "analysis/races/shadow_memory.h"
#include "events/symbols.h"

namespace streamsan {

// Learns when memory is freed that a graph still holds the address of.
class BorrowedBlocks {
 public:
  explicit BorrowedBlocks(const Symbols& symbols) : symbols_(symbols) {}

  // `block` is the region where the access begins, if any. Returns null if graphs own the memory.
  std::shared_ptr<const BorrowedMemory> borrow(const Access& access, const Region* block);

  void note_free(Range range, StackId stack) {
    if (!blocks_.empty() && !range.empty()) mark_freed(range, stack);
  }
  // Forgets what no graph borrows any more.
  void sweep();

 private:
  bool is_reserved_for_graphs(const Owner& owner);
  void mark_freed(Range range, StackId stack);

  const Symbols& symbols_;
  std::map<Address, std::weak_ptr<BorrowedMemory>> blocks_;
  std::size_t sweep_at_ = 0;
};

}  // namespace streamsan
