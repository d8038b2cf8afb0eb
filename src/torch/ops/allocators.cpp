#include "torch/ops/allocators.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/util/env.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <atomic>
#include <mutex>

#include "capture/inputs/framework.h"
#include "capture/inputs/framework_facts.h"
#include "capture/inputs/gaps.h"
#include "torch/internals/private_names.h"

namespace streamsan::pytorch {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;
using caching::TraceEntry;
using torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator;

std::atomic<bool> blocks_reported{false};

Pool pool_of(const auto& id) {
  return id.first == 0 && id.second == 0 ? Pool::caching : Pool::graph;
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

// Each tensor is then a cudaMalloc of its own, with no entry in the trace.
bool is_caching_off() {
  static const bool kByEnvironment =
      c10::utils::check_env("PYTORCH_NO_CUDA_MEMORY_CACHING") == true;
  return kByEnvironment || !caching::isEnabled();
}

// A pluggable allocator may hand out blocks with no driver call at all, so its functions are
// wrapped.
void watch_pluggable(CUDAPluggableAllocator& allocator) {
  auto& allocate = PluggableFunctions::allocate_of(allocator);
  allocate = [real = allocate](std::size_t bytes, int device, cudaStream_t stream) {
    const framework::PluggableAllocation allocation;
    void* block = real(bytes, device, stream);
    const auto begin = reinterpret_cast<Address>(block);
    if (block != nullptr) {
      allocation.report({begin, begin + bytes},
                        handle_on_device(stream, static_cast<c10::DeviceIndex>(device)));
    }
    return block;
  };
  auto& free = PluggableFunctions::free_of(allocator);
  free = [real = free](void* block, std::size_t bytes, int device, cudaStream_t stream) {
    framework::free_requested(reinterpret_cast<Address>(block));
    framework::free_completed(reinterpret_cast<Address>(block));
    real(block, bytes, device, stream);
  };
}

}  // namespace

void watch_device_allocator() {
  if (blocks_reported.exchange(true)) return;
  // The first call sets up PyTorch's streams, which must not happen inside a driver callback.
  c10::cuda::getCurrentCUDAStream();
  const std::string backend = caching::name();
  const bool is_native = backend == "native";
  framework::set_queries({&current_stream, is_native ? &is_caching_off : nullptr});
  static std::once_flag once;
  if (is_native) {
    std::call_once(once, [] { caching::attachAllocatorTraceTracker(&on_trace); });
    report_live_blocks();
  } else if (backend == "pluggable") {
    std::call_once(once,
                   [] { watch_pluggable(*static_cast<CUDAPluggableAllocator*>(caching::get())); });
  } else if (backend != "cudaMallocAsync") {  // whose blocks the driver reports
    note_gap(Gap::unknown_allocator, backend);
  }
}

bool is_device_allocator_watched() { return blocks_reported.load(std::memory_order_relaxed); }

void forget_device_blocks() { blocks_reported = false; }

StreamHandle handle_of(c10::Stream stream) {
  return handle_on_device(c10::cuda::CUDAStream(stream).stream(), stream.device_index());
}

}  // namespace streamsan::pytorch
