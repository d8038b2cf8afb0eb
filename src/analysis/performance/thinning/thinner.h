#pragma once

#include "analysis/performance/thinning/bar_grid.h"
#include "analysis/performance/thinning/plan.h"
#include "analysis/performance/timeline_collector.h"

namespace streamsan::thinning {

// At the second reading of a recording: adds the slices that the plan keeps to a timeline, and bars
// for all others.
class Thinner final : public TimelineSink {
 public:
  Thinner(Timeline& timeline, Plan plan);

  void add(const FinishedSlice& slice) override;
  void add(const SliceArrow& arrow) override;
  void add(const SliceFlag& flag) override;
  void finish(FinishedProcess process) override;

 private:
  using Index = Timeline::Index;

  // Stand for the threads, and for the streams, that have no bars of their own.
  static constexpr Index kOtherThreads = Timeline::kNone - 2;
  static constexpr Index kOtherStreams = Timeline::kNone - 1;

  [[nodiscard]] bool is_planned(SliceId id, std::uint64_t last_event) const;
  [[nodiscard]] std::uint64_t weight_if_new(std::string_view text) const;
  // Gives whether there was room.
  bool spend(std::uint64_t weight, bool is_focus);
  bool keep(FinishedSlice slice);
  void merge(const FinishedSlice& slice);
  // Tracks that show nothing are left out, so the others get new numbers.
  Index shown_as(Index track);

  Plan plan_;
  TimelineCollector collector_;
  BarGrid grid_{plan_.max_bars};
  std::uint64_t weight_ = 0;
  std::map<Index, Index> shown_;
  std::set<Index> sharing_bars_;
};

}  // namespace streamsan::thinning
