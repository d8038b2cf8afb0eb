#pragma once

#include <string>

#include "core/suppressions.h"
#include "report/report.h"

namespace streamsan {

// Analyses one recording. Throws Error if it cannot be read.
Report replay(const std::string& path, const Suppressions& suppressions, bool log_accesses = false);

}  // namespace streamsan
