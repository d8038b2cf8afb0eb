#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/performance/timeline.h"
#include "report/report.h"
#include "session/options.h"

namespace streamsan {

// Gets the bytes read so far, of all the recordings.
using Progress = std::function<void(std::uint64_t)>;

// All throw Error if a recording cannot be read.
Report replay(const std::vector<std::string>& paths, const Options& options,
              const Progress& progress = {});
Timeline replay_timeline(const std::vector<std::string>& paths, const Options& options,
                         const Progress& progress = {});
// One that fits a page. It takes no more memory for a long run than for a short one.
Timeline replay_thinned_timeline(const std::vector<std::string>& paths, const Options& options,
                                 const Progress& progress = {});

}  // namespace streamsan
