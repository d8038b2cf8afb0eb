#pragma once

#include <string>
#include <vector>

#include "report/report.h"
#include "session/options.h"
#include "session/replay.h"

namespace streamsan {

// Checks the recordings again with each fix made, and notes in the report whether that ends its
// finding. A report with many findings, or of a long run, has only its first fixes tried.
void replay_fixes(Report& report, const std::vector<std::string>& paths, const Options& options,
                  const Progress& progress = {});

}  // namespace streamsan
