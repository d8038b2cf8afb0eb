#pragma once

// Names and facts that PyTorch does not promise to keep. Check these for each new release.

#include <ATen/record_function.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <string_view>

namespace streamsan::pytorch {

// Autograd carries its caller's debug info to its own threads. There is no slot for tools, but
// PyTorch leaves these two unused.
inline const auto& kSyncContextSlot = c10::DebugInfoKind::TEST_INFO;
inline const auto& kBackwardCallerSlot = c10::DebugInfoKind::TEST_INFO_2;

// The engine opens such a range around each node.
inline bool is_backward_node(const at::RecordFunction& range) {
  return std::string_view(range.name()).starts_with("autograd::engine::evaluate_function");
}

// An address inside the op's schema. All ranges that are not ops share one.
inline const char* identity_of(const at::RecordFunction& call) { return call.overload_name(); }

// Reaches the protected functions of a pluggable allocator.
struct PluggableFunctions : torch::cuda::CUDAPluggableAllocator::CUDAPluggableAllocator {
  static auto& allocate_of(CUDAPluggableAllocator& allocator) {
    return allocator.*&PluggableFunctions::alloc_fn_;
  }
  static auto& free_of(CUDAPluggableAllocator& allocator) {
    return allocator.*&PluggableFunctions::free_fn_;
  }
};

}  // namespace streamsan::pytorch
