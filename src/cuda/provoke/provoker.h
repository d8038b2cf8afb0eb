#pragma once

#include "session/options.h"

namespace streamsan::cuda {

// Holds back the earlier access of each race in the report, until the later one has run. Call
// before the first wrapped call. Throws Error if the report cannot be read.
void start_provoking(const Options& options);

}  // namespace streamsan::cuda
