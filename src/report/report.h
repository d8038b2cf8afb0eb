#pragma once

#include <string>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/findings/provocation.h"
#include "report/fail_on.h"

namespace streamsan {

inline constexpr int kFindingExitStatus = 66;

// The outcome of checking one or more processes.
struct Report {
  std::vector<Finding> findings;
  std::vector<Finding> masked;  // the syncs that prevent a race, unless they are findings
  std::vector<Unchecked> unchecked;
  std::vector<Provocation> provoked;
  Coverage coverage;
  std::vector<std::string> notes;       // limits of this result
  std::vector<std::string> problems;    // reasons why streamsan could not do its job
  std::vector<std::string> incomplete;  // reasons why the run was not followed to a good end
  std::uint64_t processes = 0;          // that launched CUDA work
  bool halted = false;
  bool syncs_sought = false;
  FailOn fail_on;
  std::vector<std::string> used_suppressions;
  std::vector<std::string> unused_suppressions;  // known only once all processes are in

  // As ReportMerger does, which is the one to use in a loop.
  void merge(Report other);
  // What happened after `earlier`, a former state of the same run.
  [[nodiscard]] Report since(const Report& earlier) const;

  // For a reason that is a limit of the result too.
  void note_incomplete(const std::string& reason) {
    notes.push_back(reason);
    incomplete.push_back(reason);
  }
  // Leaves out a repeat.
  void add_problem(const std::string& problem);
  // Counts problems too. Empty for a complete run.
  [[nodiscard]] std::vector<std::string> reasons_incomplete() const;

  // If that selects masked races, the syncs of `masked` become findings.
  void set_fail_on(const FailOn& categories);
  [[nodiscard]] std::vector<Finding> failing_findings() const;
  // Whether it holds something that `fail_on` selects.
  [[nodiscard]] bool fails() const;
};

Coverage operator-(Coverage later, const Coverage& earlier);

// Hazards go after the other findings, and syncs last, the costliest first.
void rank_findings(std::vector<Finding>& findings);

}  // namespace streamsan
