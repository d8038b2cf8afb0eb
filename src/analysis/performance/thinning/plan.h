#pragma once

#include <set>

#include "analysis/performance/thinning/survey.h"

namespace streamsan::thinning {

// What to keep of one process's timeline.
struct Plan {
  // The events from `first` to `last` keep all their slices.
  struct Window {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  std::vector<Window> windows;  // in order, and apart
  std::set<SliceId> foci;       // kept before all else
  std::set<SliceId> longest;    // kept even outside the windows
  // What is kept may weigh this much: more than its windows, which may use texts from outside.
  std::uint64_t max_weight = 0;
  std::size_t max_tracks = 0;  // with slices; a focus may add one more
  std::size_t max_bars = 0;
  // The busiest tracks have their own bars. The others share one track for streams, and one for
  // threads.
  std::vector<bool> has_own_bars;

  // Of the first window that does not end before the event.
  [[nodiscard]] std::size_t place_of(std::uint64_t event) const;
  [[nodiscard]] bool has_window_in(std::uint64_t first, std::uint64_t last) const;
};

// Shares the page among the processes. A run that fits keeps everything.
std::vector<Plan> make_plans(const std::vector<Survey>& surveys);

}  // namespace streamsan::thinning
