#pragma once

// What CUDA IPC, the allocations and the events know of each other.

#include <cuda_runtime_api.h>

#include <optional>

#include "events/footprint.h"

namespace streamsan::virtual_gpu {

// The memory from cudaMalloc that holds the address.
std::optional<Range> exportable_allocation(Address address);
// On the current device, until cudaFree.
void add_imported(Range range);
// For memory that is freed.
void end_export(Address memory);

// The same in no other event of any process. Zero for one that cannot be shared.
std::uint64_t interprocess_name_of(cudaEvent_t event);

}  // namespace streamsan::virtual_gpu
