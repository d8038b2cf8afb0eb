#pragma once

#include "base/shared_library.h"

namespace streamsan::cuda {

// Reports when each kernel, copy and memset ran on the device. Returns false if CUPTI refuses.
bool start_timing_work(const SharedLibrary& cupti);
// Reports the work that has ended and is still in CUPTI's buffers.
void flush_timed_work();

}  // namespace streamsan::cuda
