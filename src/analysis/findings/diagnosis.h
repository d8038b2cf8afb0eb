#pragma once

// Puts a conflict into words: what happened, why, and the fix for that cause.

#include "analysis/findings/finding.h"
#include "analysis/findings/remedies.h"
#include "analysis/races/conflict.h"

namespace streamsan {

// Suggests only the waits and calls of record_stream that are proven.
Finding diagnose(const Race& race, Proof proof, const Symbols& symbols);
Finding diagnose(const LuckyFree& hazard, const Symbols& symbols);
Finding diagnose(const LuckyOrder& hazard, const Symbols& symbols);
Finding diagnose(const EmptyWait& hazard, const Symbols& symbols);
Finding diagnose(const StaleReplay& replay, const Symbols& symbols);
Finding diagnose(const HostBlocked& sync, const Symbols& symbols);
Finding diagnose(const HostBlocked& sync, AccessSite caller);

constexpr const char* verb_of(Mode mode) {
  return mode == Mode::read ? "read" : surely_writes(mode) ? "write" : "use";
}

bool is_certain(const StaleReplay& replay);

}  // namespace streamsan
