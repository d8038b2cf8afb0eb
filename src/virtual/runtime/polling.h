#pragma once

// All work is done at once, yet counts as pending until something waits for it or keeps polling: a
// query that succeeded by luck would hide a race.

#include <cuda_runtime_api.h>

#include <atomic>

#include "capture/inputs/driver_order.h"
#include "virtual/device/pending_work.h"

namespace streamsan::virtual_gpu {

// Numbers the records of all events.
std::uint64_t next_record();

// `polls` counts the queries of this event or stream, and `ordinal` is its latest record.
cudaError_t poll(const driver::Awaited& awaited, std::atomic<int>& polls, std::uint64_t ordinal,
                 const Tickets& tickets);

}  // namespace streamsan::virtual_gpu
