#pragma once

// What the report of a whole run means, under the run's options.

#include "report/report.h"
#include "session/options.h"

namespace streamsan {

inline constexpr int kFailureExitStatus = 2;

// Adds what no single process can tell: the unused suppressions, and too few launches.
void conclude_run(Report& report, const Options& options);

// Whether the report holds something that --fail-on selects, and that is not being accepted.
bool fails_run(const Report& report, const Options& options);

// For a program that did not fail itself. `has_lost_finding` is JournalReader::has_failed().
int exit_status_of(const Report& report, const Options& options, bool has_lost_finding);

}  // namespace streamsan
