#pragma once

// Puts a conflict into words: what happened, why, and the fix for that cause.

#include "analysis/findings/finding_builder.h"
#include "analysis/findings/remedies.h"
#include "analysis/races/conflict.h"

namespace streamsan {

Finding diagnose(const Race& race, Proof proof, const Symbols& symbols, PythonSources& sources);
Finding diagnose(const LuckyFree& hazard, const Symbols& symbols, PythonSources& sources);
Finding diagnose(const LuckyOrder& hazard, const Symbols& symbols, PythonSources& sources);
Finding diagnose(const EmptyWait& hazard, const Symbols& symbols);
Finding diagnose(const StaleReplay& replay, const Symbols& symbols, PythonSources& sources);
Finding diagnose(const HostBlocked& sync, const Symbols& symbols);
Finding diagnose(const HostBlocked& sync, AccessSite caller);

bool is_certain(const StaleReplay& replay);

}  // namespace streamsan
