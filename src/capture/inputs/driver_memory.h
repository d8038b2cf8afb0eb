#pragma once

// What the real or the virtual driver reports about memory. Unless stated, call after the driver's
// own call has succeeded.

#include "capture/handles.h"
#include "capture/tables/memory_map.h"

namespace streamsan::driver {

void mapped(const Mapping& mapping) noexcept;
// For cudaMalloc, whose memory is a tensor if PyTorch's caching is off.
void allocated(Range range, DeviceIndex device) noexcept;
// Unless PyTorch's allocator or one of NVIDIA's libraries asked for it, the caller has raw pointers
// to it. Registered memory may share its pages with anything.
void pinned(Range range, bool is_registered) noexcept;
void allocated_on_stream(Range range, StreamHandle stream) noexcept;

// These three come before the call.
void freed(Address address) noexcept;
void freed_on_stream(Address address, StreamHandle stream) noexcept;
// The addresses stay reserved, and may get memory again.
void unmapped(Range range) noexcept;

}  // namespace streamsan::driver
