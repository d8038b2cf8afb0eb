#pragma once

#include "core/file.h"
#include "report/timeline.h"

namespace streamsan {

// In the JSON Trace Event Format, which Perfetto opens.
void write_trace(const Timeline& timeline, File& file);

}  // namespace streamsan
