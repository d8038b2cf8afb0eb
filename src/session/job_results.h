#pragma once

#include "analysis/findings/suppressions.h"
#include "analysis/ranks/job_checker.h"
#include "report/report.h"

namespace streamsan {

// Makes reports of what is found between processes, live or from recordings.
class JobResults {
 public:
  explicit JobResults(Suppressions suppressions) : suppressions_(std::move(suppressions)) {}

  // All processes have told their steps up to `time`.
  Report take_news(std::uint64_t time);
  // The processes have ended. Where they waited last is of no interest if a rank has told already.
  Report take_rest(bool seeks_deadlocks);

  JobChecker checker;

 private:
  Report without_suppressed(std::vector<Finding> findings, std::vector<Unchecked> unchecked = {});

  Suppressions suppressions_;
  std::set<std::string> suppressed_;
};

}  // namespace streamsan
