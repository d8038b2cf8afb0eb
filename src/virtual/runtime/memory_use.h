#pragma once

// Which bytes of the device's memory the program may use, for telling a kernel's bad accesses.

#include <span>

#include "virtual/executor/launch.h"

namespace streamsan::virtual_gpu {

// The driver's own allocations.
void note_mapped(Range range);
// `stays_readable` if touching it still makes no fault.
void note_unmapped(Range range, bool stays_readable);

struct CaptureTime {
  std::uint64_t frees = 0;
};
CaptureTime capture_time();

// A replay goes on using the blocks that were freed after its capture.
executor::Surroundings surroundings_of(Address address, std::optional<CaptureTime> captured = {});
// Nothing for bytes that begin in pageable memory, whose bounds are unknown.
std::optional<executor::BadAccess> fault_of_transfer(Range bytes, Mode mode);

// Says what was hit, in the light of the blocks that the kernel's parameters point into.
BadAccessMade explain(const executor::BadAccess& access, std::span<const std::byte> parameters);

}  // namespace streamsan::virtual_gpu
