#pragma once

#include <string>

#include "events/events.h"
#include "report/masked.h"
#include "report/report.h"

namespace streamsan {

// "aten::mm on the default stream", "rank 1: all_reduce (sum) of 8 float32"
std::string format_place(const AccessSite& party);
// "made at loader.py:41"
std::string format_origin(const LetteredStream& stream);

// Whether stderr is a terminal that wants colour. Honours NO_COLOR and FORCE_COLOR.
bool stderr_wants_colour();

std::string format_finding(const Finding& finding, bool colour);
std::string format_finding(const MaskedRace& masked, bool colour);
// All but the syncs, and the masked races if the report fails on them.
std::string format_findings(const Report& report, bool colour);
// The line that --log-accesses prints.
std::string format_launch(const Launched& launch, const Symbols& symbols);

// "1 race in 20 launches"
std::string format_totals(const Report& report);
// What was left out, and the report's notes. Nothing that the totals or `unchecked` say.
std::vector<std::string> format_limits(const Report& report);
// "only the hidden sync at a.py:3 orders the write at a.py:2 before the read at a.py:5"
std::string format_masking(const MaskedRace& masked);
// The ranking of syncs, the totals, a line for each other finding, and the limits of what was seen.
std::string format_summary(const Report& report, bool colour);

}  // namespace streamsan
