#pragma once

#include <string>

#include "core/events.h"
#include "report/report.h"

namespace streamsan {

// Whether stderr is a terminal that wants colour. Honours NO_COLOR and FORCE_COLOR.
bool stderr_wants_colour();

std::string format_finding(const Finding& finding, bool colour);
// A line for each finding, the totals, and the limits of what was seen.
std::string format_summary(const Report& report, bool colour);
// The line that --log-accesses prints.
std::string format_launch(const Launched& launch, const Symbols& symbols);

}  // namespace streamsan
