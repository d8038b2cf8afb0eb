#pragma once

#include "session/options.h"

namespace streamsan::cuda {

// Measures the kernels whose accesses would be guesses. Call before the driver starts. Throws
// Error.
void start_measuring(const Options& options);

}  // namespace streamsan::cuda
