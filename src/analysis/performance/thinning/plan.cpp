#include "analysis/performance/thinning/plan.h"

#include <algorithm>
#include <numeric>

namespace streamsan::thinning {
namespace {

// These are for all processes together. With 59 bytes for a bar, the room that the thinner sets
// aside for foci and the names of tracks, they hold the timeline to 15.5 MB.
constexpr std::uint64_t kWindowsWeight = 7'000'000;
constexpr std::uint64_t kSpareWeight = 2'500'000;
constexpr std::size_t kPlannedBars = 25'000;
constexpr std::size_t kBarsCutByWindows = 25'000;
constexpr std::size_t kPlannedFoci = 2000;
constexpr std::size_t kPlannedTracks = 1024;

constexpr std::uint64_t kFirstRadius = 32;  // in events: a few ops
constexpr unsigned kShiftPerPriority = 2;

struct PlacedFocus {
  Focus focus;
  std::size_t process = 0;
};

std::vector<PlacedFocus> choose_foci(const std::vector<Survey>& surveys) {
  std::vector<PlacedFocus> foci;
  for (std::size_t process = 0; process < surveys.size(); ++process) {
    for (const Focus& focus : surveys[process].foci) foci.push_back({focus, process});
  }
  std::ranges::stable_sort(foci, {}, [](const PlacedFocus& placed) {
    return std::pair(placed.focus.priority, placed.focus.turn);
  });
  foci.resize(std::min(foci.size(), kPlannedFoci));
  return foci;
}

// Widens the stretches around all foci in rounds, until the page is full. Those of a lower priority
// start later, and so stay narrower.
std::vector<std::vector<bool>> choose_chunks(const std::vector<Survey>& surveys,
                                             const std::vector<PlacedFocus>& foci) {
  std::uint64_t total = 0;
  std::uint64_t events = 0;
  for (const Survey& survey : surveys) {
    total += std::reduce(survey.chunk_weights.begin(), survey.chunk_weights.end());
    events = std::max<std::uint64_t>(events, survey.chunk_weights.size() << survey.chunk_shift);
  }
  std::vector<std::vector<bool>> kept;
  for (const Survey& survey : surveys)
    kept.emplace_back(survey.chunk_weights.size(), total <= kWindowsWeight);
  if (total <= kWindowsWeight) return kept;

  std::uint64_t room = kWindowsWeight;
  const std::uint64_t widest = events << (kShiftPerPriority * number(Focus::Priority::repeat));
  bool is_full = false;
  for (std::uint64_t reach = kFirstRadius; !is_full && reach / 2 <= widest; reach *= 2) {
    for (const auto& [focus, process] : foci) {
      const std::uint64_t radius = reach >> (kShiftPerPriority * number(focus.priority));
      if (radius < kFirstRadius) break;
      const Survey& survey = surveys[process];
      const auto keep = [&, &chunks = kept[process]](std::size_t chunk) {
        if (chunk >= chunks.size() || chunks[chunk]) return true;
        if (survey.chunk_weights[chunk] > room) return false;
        room -= survey.chunk_weights[chunk];
        chunks[chunk] = true;
        return true;
      };
      const std::uint64_t event = event_of(focus.slice);
      const std::size_t centre = event >> survey.chunk_shift;
      const std::size_t before = centre - ((event - std::min(event, radius)) >> survey.chunk_shift);
      const std::size_t after = ((event + radius) >> survey.chunk_shift) - centre;
      // From the middle outwards, so that a stretch has no holes.
      bool fits = true;
      for (std::size_t step = 0; fits && step <= std::max(before, after); ++step)
        fits = keep(centre - std::min(step, before)) && keep(centre + std::min(step, after));
      is_full |= !fits;
    }
  }
  return kept;
}

std::vector<bool> busiest(const std::vector<std::uint64_t>& slices_by_track, std::size_t count) {
  std::vector<std::size_t> tracks(slices_by_track.size());
  std::iota(tracks.begin(), tracks.end(), 0);
  std::ranges::stable_sort(tracks, std::greater{},
                           [&](std::size_t track) { return slices_by_track[track]; });
  std::vector<bool> chosen(tracks.size());
  for (std::size_t i = 0; i < std::min(count, tracks.size()); ++i) chosen[tracks[i]] = true;
  return chosen;
}

Plan plan_process(const Survey& survey, const std::vector<bool>& kept, std::size_t processes) {
  Plan plan{.longest = {survey.longest.begin(), survey.longest.end()},
            .max_weight = kSpareWeight / processes,
            .max_tracks = std::max<std::size_t>(kPlannedTracks / processes, 4)};
  for (std::size_t chunk = 0; chunk < kept.size(); ++chunk) {
    if (!kept[chunk]) continue;
    if (chunk == 0 || !kept[chunk - 1]) plan.windows.push_back({chunk << survey.chunk_shift});
    plan.windows.back().last = ((chunk + 1) << survey.chunk_shift) - 1;
    plan.max_weight += survey.chunk_weights[chunk];
  }
  return plan;
}

}  // namespace

std::size_t Plan::place_of(std::uint64_t event) const {
  return std::ranges::lower_bound(windows, event, {}, &Window::last) - windows.begin();
}

bool Plan::has_window_in(std::uint64_t first, std::uint64_t last) const {
  const std::size_t place = place_of(first);
  return place < windows.size() && windows[place].first <= last;
}

std::vector<Plan> make_plans(const std::vector<Survey>& surveys) {
  const std::vector<PlacedFocus> foci = choose_foci(surveys);
  const std::vector<std::vector<bool>> kept = choose_chunks(surveys, foci);
  std::vector<Plan> plans;
  std::size_t gaps = 0;
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    plans.push_back(plan_process(surveys[i], kept[i], surveys.size()));
    gaps += plans[i].windows.size() + 1;
  }
  for (const auto& [focus, process] : foci) plans[process].foci.insert(focus.slice);
  // A bar never spans a window, so a track may need one for each gap, however coarse they get.
  for (std::size_t i = 0; i < plans.size(); ++i) {
    Plan& plan = plans[i];
    const std::size_t own = std::min(plan.max_tracks, kBarsCutByWindows / gaps);
    plan.has_own_bars = busiest(surveys[i].slices_by_track, own);
    const std::size_t tracks = std::min(own + 2, plan.has_own_bars.size());
    plan.max_bars = kPlannedBars / plans.size() + tracks * (plan.windows.size() + 1);
  }
  return plans;
}

}  // namespace streamsan::thinning
