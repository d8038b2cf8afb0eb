#include "torch/allocators.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <atomic>
#include <mutex>

#include "recorder/framework.h"

namespace streamsan::pytorch {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;
using caching::TraceEntry;

std::atomic<bool> blocks_reported{false};

Pool pool_of(c10::MempoolId_t id) {
  return id == c10::MempoolId_t{0, 0} ? Pool::caching : Pool::graph;
}

StreamHandle handle_on_device(const void* stream, c10::DeviceIndex device) {
  return {reinterpret_cast<Handle>(stream), static_cast<DeviceIndex>(device)};
}

// Runs under the allocator's lock.
void on_trace(const TraceEntry& entry) {
  if (entry.action_ == TraceEntry::ALLOC) {
    framework::block_allocated({entry.addr_, entry.addr_ + entry.size_}, pool_of(entry.mempool_),
                               handle_on_device(entry.stream_, entry.device_));
  } else if (entry.action_ == TraceEntry::FREE_REQUESTED) {
    framework::free_requested(entry.addr_);
  } else if (entry.action_ == TraceEntry::FREE_COMPLETED) {
    framework::free_completed(entry.addr_);
  }
}

void report_live_blocks() {
  for (const auto& segment : caching::snapshot().segments) {
    Address address = segment.address;
    framework::segment_found({address, address + segment.total_size});
    for (const auto& block : segment.blocks) {
      if (block.active) {
        framework::block_found({address, address + block.requested_size},
                               pool_of(segment.owner_private_pool_id),
                               handle_on_device(segment.stream, segment.device));
      }
      address += block.size;
    }
  }
}

Handle current_stream(DeviceIndex device) {
  if (device >= static_cast<DeviceIndex>(c10::cuda::device_count())) return 0;
  const auto stream = c10::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(device));
  return reinterpret_cast<Handle>(stream.stream());
}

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

void watch_device_allocator() {
  if (blocks_reported.exchange(true)) return;
  // The first call sets up PyTorch's streams, which must not happen inside a driver callback.
  c10::cuda::getCurrentCUDAStream();
  framework::set_current_stream_reader(&current_stream);
  // The other backends allocate by the driver's calls, which are seen there.
  if (caching::name() != "native") return;
  static std::once_flag once;
  std::call_once(once, [] { caching::attachAllocatorTraceTracker(&on_trace); });
  report_live_blocks();
}

bool is_device_allocator_watched() { return blocks_reported.load(std::memory_order_relaxed); }

void forget_device_blocks() { blocks_reported = false; }

void watch_pinned_allocator() {
  if (at::HostAllocator* real = at::getHostAllocator(at::kCUDA)) {
    at::setHostAllocator(at::kCUDA, new WatchedPinnedAllocator(*real), UINT8_MAX);
  }
}

StreamHandle handle_of(c10::Stream stream) {
  return handle_on_device(c10::cuda::CUDAStream(stream).stream(), stream.device_index());
}

}  // namespace streamsan::pytorch
