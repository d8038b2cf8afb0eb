#pragma once

#include <cstdint>
#include <string_view>

namespace streamsan {

// Work or ordering that was seen but could not be checked. Recordings hold these: only append.
enum class Gap : std::uint8_t {
  dropped_event,
  unguarded_pinned_memory,
  uncompiled_region,
  unknown_launch,
  unknown_memory,
  indirect_access,
  ipc_memory,
  managed_memory,
  changed_graph,
  unknown_order,
  early_start,
  unmodelled_call,
  shared_workspace,
  unknown_allocator,
  host_function_signal,
  unlaunched_collective,
  refused_work,
  after_shutdown,
  streams_within_op,
  thread_order,
  uncompared_collective,
  unmeasured_launch,
  failed_kernel,
};

// A fixed word, such as "unknown-launch".
std::string_view name_of(Gap gap);
// "a launch whose accesses are unknown"
std::string_view description_of(Gap gap);

}  // namespace streamsan
