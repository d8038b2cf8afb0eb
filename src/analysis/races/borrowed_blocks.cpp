#include "analysis/races/borrowed_blocks.h"

namespace streamsan {

// A private pool is either a user's own, which reuses its blocks, or one that graphs share, whose
// tensors are dropped on purpose. torch.compile also fills its pool outside of captures.
bool BorrowedBlocks::is_reserved_for_graphs(const Owner& owner) {
  if (owner.pool == Pool::caching) return false;
  if (owner.in_capture) return true;
  if (owner.pool != Pool::graph) return false;
  const Stack stack = symbols_.stack(owner.allocated_at);
  return stack.empty() || std::ranges::any_of(stack, [](const Frame& frame) {
           return frame.file.ends_with("torch/_inductor/cudagraph_trees.py");
         });
}

std::shared_ptr<const BorrowedMemory> BorrowedBlocks::borrow(const Access& access,
                                                             const Region* block) {
  const bool is_owned = block != nullptr && block->owner.serial != 0;
  if (is_owned ? !block->live : access.extent == Extent::uncertain) return nullptr;
  const Owner owner = is_owned ? block->owner : Owner{};
  const Address address = (is_owned ? block->range : access.footprint.range()).begin;
  if (const auto known = blocks_.find(address); known != blocks_.end()) {
    auto borrowed = known->second.lock();
    if (borrowed && borrowed->owner.serial == owner.serial) return borrowed;
  }
  if (is_reserved_for_graphs(owner)) return nullptr;
  auto borrowed = std::make_shared<BorrowedMemory>(BorrowedMemory{owner});
  blocks_[address] = borrowed;
  return borrowed;
}

void BorrowedBlocks::mark_freed(Range range, StackId stack) {
  const auto first = blocks_.lower_bound(range.begin);
  const auto last = blocks_.lower_bound(range.end);
  for (auto block = first; block != last; ++block) {
    if (const auto borrowed = block->second.lock()) {
      borrowed->is_freed = true;
      borrowed->owner.freed_at = stack;
    }
  }
  blocks_.erase(first, last);
}

void BorrowedBlocks::sweep() {
  if (blocks_.size() < sweep_at_) return;
  std::erase_if(blocks_, [](const auto& block) { return block.second.expired(); });
  sweep_at_ = 2 * blocks_.size();
}

}  // namespace streamsan
