#pragma once

// What the real or the virtual driver reports about memory. Unless stated, call after the driver's
// own call has succeeded.

#include "recorder/handles.h"
#include "recorder/memory_map.h"

namespace streamsan::driver {

void mapped(const Mapping& mapping) noexcept;
// For cudaMalloc, whose memory is a tensor if PyTorch's caching is off.
void allocated(Range range, DeviceIndex device) noexcept;
// The program pinned memory of its own, so it has raw pointers to it.
void registered(Range range) noexcept;
void allocated_on_stream(Range range, StreamHandle stream) noexcept;

// These three come before the call.
void freed(Address address) noexcept;
void freed_on_stream(Address address, StreamHandle stream) noexcept;
// The addresses stay reserved, and may get memory again.
void unmapped(Range range) noexcept;

}  // namespace streamsan::driver
