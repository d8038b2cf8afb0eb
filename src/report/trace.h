#pragma once

#include "analysis/performance/timeline.h"
#include "base/file.h"

namespace streamsan {

// In the JSON Trace Event Format, which Perfetto opens.
void write_trace(const Timeline& timeline, File& file);

}  // namespace streamsan
