#pragma once

#include <optional>

#include "core/analysis.h"
#include "core/sync_finder.h"
#include "recorder/options.h"
#include "report/report.h"

namespace streamsan {

// All that the options ask to be found in one process's events, live or from a recording.
class Analyses {
 public:
  Analyses(const Options& options, Suppressions suppressions,
           const FindingLog::Listener& listener = {});

  template <class Concrete>
  void handle(const Concrete& event) {
    races_.handle(event);
    if (!syncs_) return;
    if constexpr (std::is_same_v<Concrete, HostBlocked>) {
      if (!event.hidden && allows_explicit_syncs_) return;
    }
    syncs_->handle(event);
  }
  void handle(const Event& event) {
    std::visit([this](const auto& concrete) { handle(concrete); }, event);
  }

  Analysis& races() { return races_; }
  [[nodiscard]] Report report() const;
  // The report without its findings, which is cheap.
  [[nodiscard]] Report totals() const;

 private:
  Analysis races_;
  std::optional<SyncFinder> syncs_;
  bool allows_explicit_syncs_;
};

}  // namespace streamsan
