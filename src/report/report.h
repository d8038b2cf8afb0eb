#pragma once

#include <string>
#include <vector>

#include "core/finding.h"

namespace streamsan {

inline constexpr int kFindingExitStatus = 66;

// The outcome of checking one or more processes.
struct Report {
  std::vector<Finding> findings;
  Coverage coverage;
  std::vector<std::string> notes;     // limits of this result
  std::vector<std::string> problems;  // reasons why streamsan could not do its job
  std::uint64_t processes = 0;        // that launched CUDA work
  bool halted = false;
  bool syncs_sought = false;
  std::vector<std::string> used_suppressions;
  std::vector<std::string> unused_suppressions;  // known only once all processes are in

  // Folds equal findings and adds up the counts. Syncs go last, the costliest first.
  void merge(const Report& other);
  // What happened after `earlier`, a former state of the same run.
  [[nodiscard]] Report since(const Report& earlier) const;
};

}  // namespace streamsan
