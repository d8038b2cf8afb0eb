#pragma once

#include <string>

#include "core/events.h"
#include "report/report.h"

namespace streamsan {

// Whether stderr is a terminal that wants colour. Honours NO_COLOR and FORCE_COLOR.
bool stderr_wants_colour();

std::string format_finding(const Finding& finding, bool colour);
// "1 race in 20 launches"
std::string format_totals(const Report& report);
// What was not seen, and the report's notes.
std::vector<std::string> format_limits(const Report& report);
// The ranking of syncs, a line for each other finding, the totals, and the limits of what was seen.
std::string format_summary(const Report& report, bool colour);
// The line that --log-accesses prints.
std::string format_launch(const Launched& launch, const Symbols& symbols);

}  // namespace streamsan
