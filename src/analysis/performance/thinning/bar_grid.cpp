#include "analysis/performance/thinning/bar_grid.h"

#include <algorithm>

namespace streamsan::thinning {

void BarGrid::merge(const Timeline::Bar& bar, std::size_t gap) {
  const auto [entry, is_new] = bars_.try_emplace({bar.track, gap, bar.begin >> cell_shift_}, bar);
  if (is_new) return;
  Timeline::Bar& merged = entry->second;
  merged.begin = std::min(merged.begin, bar.begin);
  merged.end = std::max(merged.end, bar.end);
  for (std::size_t role = 0; role < Timeline::kRoles; ++role)
    merged.counts.at(role) += bar.counts.at(role);
}

void BarGrid::add(const FinishedSlice& slice, Timeline::Index track, std::size_t gap) {
  constexpr unsigned kOneCellForAll = 63;
  Timeline::Bar single{slice.begin, slice.end, track};
  single.counts.at(number(slice.role)) = 1;
  merge(single, gap);
  while (bars_.size() > max_bars_ && cell_shift_ < kOneCellForAll) {
    ++cell_shift_;
    for (const auto& [key, bar] : std::exchange(bars_, {})) merge(bar, std::get<1>(key));
  }
}

std::vector<Timeline::Bar> BarGrid::bars() const {
  std::vector<Timeline::Bar> bars;
  for (const auto& [key, bar] : bars_) bars.push_back(bar);
  std::ranges::stable_sort(
      bars, {}, [](const Timeline::Bar& bar) { return std::pair(bar.track, bar.begin); });
  // A slice that outlasts its cell hands the rest of its time on to the next bar.
  for (std::size_t i = 1; i < bars.size(); ++i) {
    Timeline::Bar& earlier = bars[i - 1];
    if (earlier.track != bars[i].track) continue;
    bars[i].end = std::max(bars[i].end, earlier.end);
    earlier.end = std::min(earlier.end, bars[i].begin);
  }
  return bars;
}

}  // namespace streamsan::thinning
