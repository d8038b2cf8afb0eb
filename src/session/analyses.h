#pragma once

#include <optional>

#include "analysis/measured_launches.h"
#include "analysis/performance/sync_finder.h"
#include "analysis/race_detector.h"
#include "analysis/ranks/rank_tracer.h"
#include "report/report.h"
#include "session/options.h"

namespace streamsan {

// All that the options ask to be found in one process's events, live or from a recording.
class Analyses {
 public:
  // Gets a report of one entry, when that is new.
  using Listener = std::function<void(Report news)>;
  // How far a reader of the report has got.
  struct Cursor {
    Gains findings;
    Gains unchecked;
    SyncFinder::Cursor syncs;
    Coverage coverage;
    std::size_t used_rules = 0;
  };

  Analyses(
      const Options& options, Suppressions suppressions, Listener listener = {},
      StepSink steps = [](const Step&) {});
  Analyses(const Analyses&) = delete;
  Analyses& operator=(const Analyses&) = delete;
  ~Analyses() = default;

  template <class Concrete>
  void handle(const Concrete& event) {
    measured_.wants(event) ? measured_.take(event) : analyse(event);
  }
  void handle(const Event& event) {
    std::visit([this](const auto& concrete) { handle(concrete); }, event);
  }
  // For when no more measurements can come.
  void finish() { measured_.give_up(); }

  RaceDetector& races() { return races_; }
  [[nodiscard]] Report report() const;
  // What has come since the cursor, which moves on. Copies nothing that is older.
  [[nodiscard]] Report take_news(Cursor& cursor) const;
  // The report without its lists, which is cheap.
  [[nodiscard]] Report totals() const;
  // The rules first used since the cursor, which moves on.
  [[nodiscard]] std::vector<std::string> take_used_rules(Cursor& cursor) const;

 private:
  template <class Concrete>
  void analyse(const Concrete& event) {
    if constexpr (std::is_same_v<Concrete, ProcessDescribed>) {
      // Beside computing on the CPU, a second analysis costs little.
      if (event.is_virtual && races_.sequence() == 0) find_syncs();
      if (event.world_size > 1) ranks_ = {event.rank};
    }
    if constexpr (std::is_same_v<Concrete, JobJoined>) ranks_ = {event.rank};
    if constexpr (std::is_same_v<Concrete, NoteAdded>) add_note(event.text);
    races_.handle(event);
    tracer_.handle(event);
    if constexpr (std::is_same_v<Concrete, HostBlocked>) {
      if (event.is_muted) mark_rule_as_used(event);
    }
    if (!syncs_) return;
    if constexpr (std::is_same_v<Concrete, HostBlocked>) {
      if (!event.hidden && !seeks_explicit_syncs_) return;
    }
    syncs_->handle(event);
  }
  void analyse_any(const Event& event);
  void find_syncs();
  void add_note(const std::string& note);
  [[nodiscard]] Report with_ranks(Report report) const;
  void mark_rule_as_used(const HostBlocked& sync);
  void add_sync(Report& report, Finding sync, bool is_sought) const;

  Listener listener_;
  FailOn fail_on_;
  bool seeks_syncs_;
  bool seeks_explicit_syncs_;
  bool seeks_masked_;
  RaceDetector races_;
  MeasuredLaunches measured_{races_, [this](const Event& event) { analyse_any(event); }};
  RankTracer tracer_;
  std::optional<SyncFinder> syncs_;
  Ranks ranks_;  // this process's, if it is one of several
  std::vector<std::string> notes_;
};

}  // namespace streamsan
