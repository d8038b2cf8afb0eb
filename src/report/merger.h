#pragma once

#include <unordered_map>

#include "report/report.h"

namespace streamsan {

// Folds the equal entries of many reports and adds up their counts, in time that grows in step with
// their total size.
class ReportMerger {
 public:
  void add(Report report);
  // Call once. Syncs go last, the costliest first.
  [[nodiscard]] Report finish();

 private:
  using Index = std::unordered_map<std::string, std::size_t>;

  Report merged_;
  Index findings_;
  Index masked_;
  Index unchecked_;
};

}  // namespace streamsan
