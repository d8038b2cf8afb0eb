#include "torch/internals/pinned_allocator.h"

#include <ATen/core/CachingHostAllocator.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>

#include "base/error.h"
#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/host_guard/import_tables.h"
#include "capture/inputs/framework.h"

namespace streamsan::pytorch {
namespace {

class PinnedBlocks;
PinnedBlocks& pinned_blocks();

// Reports the frees of live blocks. A block keeps its context, by which PyTorch finds it, and only
// its deleter changes.
class PinnedBlocks {
 public:
  PinnedBlocks() {
    pthread_atfork([] { pinned_blocks().mutex_.lock(); }, [] { pinned_blocks().mutex_.unlock(); },
                   [] { pinned_blocks().mutex_.unlock(); });
  }

  void watch_free_of(at::DataPtr& data, Range range) {
    const std::lock_guard lock(mutex_);
    blocks_[data.get_context()] = {range, data.get_deleter()};
    std::ignore = data.compare_exchange_deleter(data.get_deleter(), &free_block);
  }

 private:
  struct Block {
    Range range;
    c10::DeleterFnPtr deleter = nullptr;
  };

  static void free_block(void* context) {
    const Block block = pinned_blocks().take(context);
    framework::pinned_free_began(block.range);
    block.deleter(context);
    framework::pinned_free_ended();
  }

  Block take(void* context) {
    const std::lock_guard lock(mutex_);
    const Block block = blocks_.at(context);
    blocks_.erase(context);
    return block;
  }

  std::mutex mutex_;
  HashMap<void*, Block> blocks_;
};

PinnedBlocks& pinned_blocks() { return immortal<PinnedBlocks>(); }

// A member function is called as a plain one that takes the object first.
using Allocate = at::DataPtr (*)(at::HostAllocator*, std::size_t);
std::atomic<Allocate> real_allocate{nullptr};

at::DataPtr allocate_and_watch(at::HostAllocator* allocator, std::size_t bytes) {
  struct Report {
    Range range;
    ~Report() { framework::pinned_allocation_ended(range); }
  } report;
  at::DataPtr data = real_allocate.load()(allocator, framework::pinned_allocation_began(bytes));
  const auto begin = reinterpret_cast<Address>(data.get());
  report.range = {begin, begin + bytes};
  if (begin != 0) pinned_blocks().watch_free_of(data, report.range);
  return data;
}

// By the Itanium C++ ABI, a pointer to a virtual function holds its offset in the class's table.
// x86-64 adds one to that.
void** table_entry_of_allocate(at::HostAllocator& allocator) {
  const auto offset = std::bit_cast<std::array<std::size_t, 2>>(&c10::Allocator::allocate)[0];
  return *reinterpret_cast<void***>(&allocator) + (offset / sizeof(void*));
}

}  // namespace

// The allocator has no hook. A wrapper would have to forward every other virtual function, and
// most releases add some, so only this one is replaced.
void watch_pinned_allocator() {
  at::HostAllocator* allocator = at::getHostAllocator(at::kCUDA);
  if (allocator == nullptr) return;
  void** entry = table_entry_of_allocate(*allocator);
  if (*entry == reinterpret_cast<void*>(&allocate_and_watch)) return;
  real_allocate = reinterpret_cast<Allocate>(*entry);
  if (!overwrite_table_entry(entry, reinterpret_cast<void*>(&allocate_and_watch)))
    throw Error("PyTorch's pinned allocator cannot be watched");
}

}  // namespace streamsan::pytorch
