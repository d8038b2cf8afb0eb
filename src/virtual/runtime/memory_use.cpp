#include "virtual/runtime/memory_use.h"

#include <cstring>
#include <map>
#include <mutex>

#include "base/immortal.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {
namespace {

struct Stretch {
  Range range;
  bool is_live = true;
  bool is_readable = true;
  bool is_for_graphs = false;
};

// They do not overlap.
class Stretches {
 public:
  void add(const Stretch& stretch) {
    remove(stretch.range);
    if (!stretch.range.empty()) by_end_[stretch.range.end] = stretch;
  }

  void remove(Range range) {
    auto next = by_end_.upper_bound(range.begin);
    while (next != by_end_.end() && next->second.range.begin < range.end)
      next = by_end_.erase(next);
  }

  // The first that ends after the address, and the one before that.
  Stretch* after(Address address) {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() ? &found->second : nullptr;
  }
  Stretch* before(Address address) {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.begin() ? &std::prev(found)->second : nullptr;
  }
  Stretch* containing(Address address) {
    Stretch* found = after(address);
    return found != nullptr && found->range.contains(address) ? found : nullptr;
  }

 private:
  std::map<Address, Stretch> by_end_;
};

// When each byte was last freed, by the number of the free.
class Frees {
 public:
  void add(Range range) {
    auto next = by_end_.upper_bound(range.begin);
    if (next != by_end_.end() && next->second.begin < range.begin)
      by_end_[range.begin] = next->second;
    while (next != by_end_.end() && next->first <= range.end) next = by_end_.erase(next);
    if (next != by_end_.end()) next->second.begin = std::max(next->second.begin, range.end);
    by_end_[range.end] = {range.begin, ++count_};
  }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t latest_at(Address address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.begin <= address ? found->second.number : 0;
  }

 private:
  struct Free {
    Address begin = 0;
    std::uint64_t number = 0;
  };
  std::map<Address, Free> by_end_;
  std::uint64_t count_ = 0;
};

struct MemoryUse {
  // A block, or else an allocation that no allocator has cut up.
  const Stretch* owner_of(Address address) {
    if (const Stretch* block = blocks.containing(address)) return block;
    const Stretch* allocation = allocations.containing(address);
    if (allocation == nullptr) return nullptr;
    const Stretch* first = blocks.after(allocation->range.begin);
    return first != nullptr && first->range.intersects(allocation->range) ? nullptr : allocation;
  }

  std::mutex mutex;
  Stretches allocations;
  Stretches blocks;  // of PyTorch's allocator
  Frees frees;
};

MemoryUse& memory_use() { return immortal<MemoryUse>(); }

// PyTorch's blocks begin at multiples of this.
constexpr Address kGranuleBytes = 512;

Range rounded_up(Range range, Address step) {
  return {range.begin, (range.end + step - 1) / step * step};
}

// Graphs use their pool without asking the allocator, so the size of a block there may be stale.
bool is_unreliable(const Stretch& block, bool is_replay) {
  return block.is_for_graphs && (is_replay || !block.is_live);
}

std::uint64_t distance(Range block, Range bytes) {
  return bytes.begin < block.begin ? block.begin - bytes.begin : bytes.end - block.end;
}

}  // namespace

void note_mapped(Range range) {
  const std::lock_guard lock(memory_use().mutex);
  memory_use().allocations.add({range});
  memory_use().blocks.remove(range);
}

void note_unmapped(Range range, bool stays_readable) {
  const std::lock_guard lock(memory_use().mutex);
  memory_use().allocations.add({range, false, stays_readable});
  if (stays_readable) memory_use().frees.add(range);
  memory_use().blocks.remove(range);
}

void note_block_allocated(Range range, bool is_for_graphs) {
  const std::lock_guard lock(memory_use().mutex);
  memory_use().blocks.add({.range = range, .is_for_graphs = is_for_graphs});
}

void note_block_freed(Address begin) {
  const std::lock_guard lock(memory_use().mutex);
  Stretch* block = memory_use().blocks.containing(begin);
  if (block == nullptr) return;
  block->is_live = false;
  memory_use().frees.add(block->range);
}

CaptureTime capture_time() {
  const std::lock_guard lock(memory_use().mutex);
  return {memory_use().frees.count()};
}

executor::Surroundings surroundings_of(Address address, std::optional<CaptureTime> captured) {
  MemoryUse& use = memory_use();
  const std::lock_guard lock(use.mutex);
  const bool is_replay = captured.has_value();
  const Stretch* allocation = use.allocations.containing(address);
  const Range mapped =
      allocation != nullptr && allocation->is_readable ? allocation->range : Range{};
  const Stretch* owner = use.owner_of(address);
  const Stretch* granule = use.blocks.containing(address / kGranuleBytes * kGranuleBytes);
  const auto usable = [&](const Stretch& block) {
    return rounded_up(block.range, is_unreliable(block, is_replay) ? kGranuleBytes : 1);
  };
  if (granule != nullptr && is_unreliable(*granule, is_replay))
    return {usable(*granule).intersection(mapped), mapped};
  if (owner != nullptr && owner->is_live) return {owner->range, mapped};
  // The analysis reports that, as a graph which uses freed memory.
  const bool was_freed_since = is_replay && use.frees.latest_at(address) > captured->frees;
  if (owner != nullptr)
    return {was_freed_since ? owner->range.intersection(mapped) : Range{}, mapped};
  const Stretch* before = use.blocks.before(address);
  const Stretch* after = use.blocks.after(address);
  const auto is_for_graphs = [&](const Stretch* block) {
    return block != nullptr && block->is_for_graphs && block->range.intersects(mapped);
  };
  if (!was_freed_since && !is_for_graphs(before) && !is_for_graphs(after)) return {{}, mapped};
  const Range gap{before != nullptr ? usable(*before).end : 0,
                  after != nullptr ? after->range.begin : mapped.end};
  return {gap.intersection(mapped), mapped};
}

std::optional<executor::BadAccess> fault_of_transfer(Range bytes, Mode mode) {
  if (bytes.empty() || surroundings_of(bytes.begin).mapped.empty()) return std::nullopt;
  while (!bytes.empty()) {
    const executor::Surroundings around = surroundings_of(bytes.begin);
    if (!around.block.contains(bytes.begin)) {
      const bool is_mapped = around.mapped.contains(bytes);
      return {{is_mapped ? AddressFault::outside_block : AddressFault::unallocated, mode, bytes}};
    }
    bytes.begin = around.block.end;
  }
  return std::nullopt;
}

BadAccessMade explain(const executor::BadAccess& access, std::span<const std::byte> parameters) {
  constexpr std::uint64_t kLine = 128;
  constexpr std::uint64_t kNearby = 1 << 20;
  BadAccessMade event{.fault = access.fault, .mode = access.mode, .bytes = access.bytes};
  if (access.fault > AddressFault::freed_block) return event;
  MemoryUse& use = memory_use();
  const std::lock_guard lock(use.mutex);
  const Stretch* hit = use.owner_of(access.bytes.begin);
  const Stretch* nearest = hit != nullptr && hit->is_live ? hit : nullptr;
  for (std::size_t at = 0; at + sizeof(Address) <= parameters.size(); at += sizeof(Address)) {
    Address pointer = 0;
    std::memcpy(&pointer, &parameters[at], sizeof pointer);
    const Stretch* given = use.owner_of(pointer);
    if (given == nullptr) continue;
    if (given == hit) {
      nearest = hit;
      break;
    }
    const std::uint64_t away = distance(given->range, access.bytes);
    // Far from the kernel's own blocks, a freed one is more likely reached by a stale pointer.
    const std::uint64_t reach = std::max(hit != nullptr ? kLine : kNearby, given->range.size());
    if (given->is_live && away <= reach &&
        (nearest == nullptr || away < distance(nearest->range, access.bytes)))
      nearest = given;
  }
  if (nearest == nullptr) nearest = hit;
  if (nearest == nullptr) return event;
  event.fault = nearest->is_live ? AddressFault::outside_block : AddressFault::freed_block;
  event.block = nearest->range;
  return event;
}

}  // namespace streamsan::virtual_gpu
