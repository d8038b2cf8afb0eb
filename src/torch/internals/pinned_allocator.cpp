#include "torch/internals/pinned_allocator.h"

#include <ATen/core/CachingHostAllocator.h>
#include <pthread.h>

#include <mutex>

#include "base/hash_map.h"
#include "base/immortal.h"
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

// The pinned allocator has no hook, so this stands in front of it.
class WatchedPinnedAllocator final : public at::HostAllocator {
 public:
  explicit WatchedPinnedAllocator(at::HostAllocator& real) : real_(real) {}

  at::DataPtr allocate(std::size_t bytes) override {
    struct Report {
      Range range;
      ~Report() { framework::pinned_allocation_ended(range); }
    } report;
    at::DataPtr data = real_.allocate(framework::pinned_allocation_began(bytes));
    const auto begin = reinterpret_cast<Address>(data.get());
    report.range = {begin, begin + bytes};
    if (begin != 0) pinned_blocks().watch_free_of(data, report.range);
    return data;
  }

  bool record_event(void* data, void* context, c10::Stream stream) override {
    return real_.record_event(data, context, stream);
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    real_.copy_data(to, from, bytes);
  }
  void empty_cache() override { real_.empty_cache(); }
  at::HostStats get_stats() override { return real_.get_stats(); }
  void reset_accumulated_stats() override { real_.reset_accumulated_stats(); }
  void reset_peak_stats() override { real_.reset_peak_stats(); }
  void begin_allocate_to_pool(c10::MempoolId_t pool,
                              std::function<bool(c10::Stream)> filter) override {
    real_.begin_allocate_to_pool(pool, std::move(filter));
  }
  void end_allocate_to_pool(c10::MempoolId_t pool) override { real_.end_allocate_to_pool(pool); }
  void release_pool(c10::MempoolId_t pool) override { real_.release_pool(pool); }

 private:
  at::HostAllocator& real_;
};

}  // namespace

void watch_pinned_allocator() {
  if (at::HostAllocator* real = at::getHostAllocator(at::kCUDA)) {
    at::setHostAllocator(at::kCUDA, new WatchedPinnedAllocator(*real), UINT8_MAX);
  }
}

}  // namespace streamsan::pytorch
