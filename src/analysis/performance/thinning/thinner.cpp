#include "analysis/performance/thinning/thinner.h"

#include "analysis/performance/thinning/weight.h"
#include "base/text.h"

namespace streamsan::thinning {
namespace {

constexpr std::uint64_t kSlicesPerFocus = 10;  // the room that is set aside for each, texts and all
constexpr std::uint64_t kHeaviestTrackName = 400;

// Only a name that no one would read to its end.
void shorten(std::string& name) {
  if (weight_of(name) <= kHeaviestTrackName) return;
  name.resize(std::min<std::size_t>(name.size(), kHeaviestTrackName));
  while (weight_of(name) > kHeaviestTrackName) name.pop_back();
  name += "...";
}

}  // namespace

Thinner::Thinner(Timeline& timeline, Plan plan) : plan_(std::move(plan)), collector_(timeline) {}

// An op stays if a window lies inside it, so that the window shows what it is a part of.
bool Thinner::is_planned(SliceId id, std::uint64_t last_event) const {
  return plan_.has_window_in(event_of(id), last_event) || plan_.foci.contains(id) ||
         plan_.longest.contains(id);
}

std::uint64_t Thinner::weight_if_new(std::string_view text) const {
  return collector_.has(text) ? 0 : weight_of(text);
}

bool Thinner::spend(std::uint64_t weight, bool is_focus) {
  const std::uint64_t reserve = is_focus ? plan_.foci.size() * kSlicesPerFocus * kSliceWeight : 0;
  if (weight_ + weight > plan_.max_weight + reserve) return false;
  weight_ += weight;
  return true;
}

Timeline::Index Thinner::shown_as(Index track) {
  return shown_.try_emplace(track, shown_.size()).first->second;
}

bool Thinner::keep(FinishedSlice slice) {
  const bool is_focus = plan_.foci.contains(slice.id);
  const bool has_track = shown_.size() < plan_.max_tracks || shown_.contains(slice.track);
  if (!has_track && !is_focus) return false;
  const std::uint64_t texts =
      weight_if_new(slice.name) + weight_if_new(slice.site) + weight_if_new(slice.detail);
  if (!spend(kSliceWeight + texts, is_focus)) return false;
  slice.track = shown_as(slice.track);
  collector_.add(slice);
  return true;
}

void Thinner::merge(const FinishedSlice& slice) {
  Index track = slice.track;
  // A recording that has grown since its survey may have more tracks.
  if (track >= plan_.has_own_bars.size() || !plan_.has_own_bars[track]) {
    sharing_bars_.insert(track);
    track = slice.role == Timeline::Role::work ? kOtherStreams : kOtherThreads;
  }
  grid_.add(slice, track, plan_.place_of(event_of(slice.id)));
}

void Thinner::add(const FinishedSlice& slice) {
  if (!is_planned(slice.id, slice.last_event) || !keep(slice)) merge(slice);
}

void Thinner::add(const SliceArrow& arrow) {
  const bool has_ends =
      is_planned(arrow.to, event_of(arrow.to)) && is_planned(arrow.from, event_of(arrow.from));
  if (has_ends && spend(kArrowWeight + weight_if_new(arrow.text), plan_.foci.contains(arrow.to)))
    collector_.add(arrow);
}

void Thinner::add(const SliceFlag& flag) {
  if (plan_.has_window_in(event_of(flag.near), event_of(flag.near)) &&
      spend(kArrowWeight + weight_if_new(flag.text), plan_.foci.contains(flag.near)))
    collector_.add(flag);
}

void Thinner::finish(FinishedProcess process) {
  for (Timeline::Bar bar : grid_.bars()) {
    bar.track = shown_as(bar.track);
    collector_.add(bar);
  }
  std::vector<Timeline::Track> tracks(shown_.size());
  for (const auto& [track, shown] : shown_) {
    if (track < kOtherThreads) {
      tracks[shown] = process.tracks[track];
      shorten(tracks[shown].name);
      continue;
    }
    const bool is_stream = track == kOtherStreams;
    const auto count = std::ranges::count(
        sharing_bars_, is_stream, [&](Index each) { return process.tracks[each].is_stream; });
    tracks[shown] = {.is_stream = is_stream,
                     .name = counted(count, is_stream ? "less busy stream" : "less busy thread")};
  }
  process.tracks = std::move(tracks);
  collector_.finish(std::move(process));
}

}  // namespace streamsan::thinning
