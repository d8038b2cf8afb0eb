#pragma once

#include <optional>

#include "base/file.h"
#include "events/steps.h"

namespace streamsan {

// A process's steps, as a file in the run's directory that others read while it grows.
class StepLog {
 public:
  static constexpr std::string_view kSuffix = ".steps";

  void add(const Step& step);
  [[nodiscard]] bool has_news() const { return !unwritten_.empty(); }
  // Without a directory, the steps are dropped. Throws Error once, and then drops them too.
  void flush(const std::string& directory);
  // Empty until there is a file.
  [[nodiscard]] std::string path() const { return file_ ? file_->path() : ""; }

 private:
  std::string unwritten_;
  std::optional<File> file_;
  bool has_failed_ = false;
};

}  // namespace streamsan
