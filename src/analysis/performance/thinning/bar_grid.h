#pragma once

#include <map>
#include <tuple>

#include "analysis/performance/timeline_sink.h"

namespace streamsan::thinning {

// Merges the slices that begin in one cell of time into a bar. The cells double in length whenever
// there are too many bars. Slices may come in any order.
class BarGrid {
 public:
  explicit BarGrid(std::size_t max_bars) : max_bars_(max_bars) {}

  // Slices of different gaps between windows never share a bar.
  void add(const FinishedSlice& slice, Timeline::Index track, std::size_t gap);
  // By track, then by time. A track's bars do not overlap.
  [[nodiscard]] std::vector<Timeline::Bar> bars() const;

 private:
  using Key = std::tuple<Timeline::Index, std::size_t, std::int64_t>;  // track, gap and cell

  void merge(const Timeline::Bar& bar, std::size_t gap);

  std::size_t max_bars_;
  unsigned cell_shift_ = 0;
  std::map<Key, Timeline::Bar> bars_;
};

}  // namespace streamsan::thinning
