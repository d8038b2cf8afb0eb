#pragma once

#include <map>
#include <optional>

#include "analysis/ranks/job_checker.h"
#include "base/file.h"

namespace streamsan {

// Follows the step logs of a run's directory.
class StepReader {
 public:
  explicit StepReader(std::string directory) : directory_(std::move(directory)) {}

  // Gives the checker a limited share of what is new in each log. Returns whether that was all.
  // Throws Error, once for each log that cannot be read.
  bool read_into(JobChecker& checker);
  // Whether a process beside this one may still write.
  [[nodiscard]] bool has_other_writers() const;

 private:
  struct Log {
    std::optional<File> file;  // until its writer has ended
    std::size_t process = 0;
    std::string rest;  // of a record
    std::uint64_t offset = 0;
    bool is_virtual = true;
  };

  static bool read(Log& log, JobChecker& checker);

  std::string directory_;
  std::map<std::string, Log> logs_;
};

}  // namespace streamsan
