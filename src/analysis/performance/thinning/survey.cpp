#include "analysis/performance/thinning/survey.h"

#include "analysis/performance/thinning/weight.h"
#include "base/hash_map.h"

namespace streamsan::thinning {
namespace {

// These are for all processes together.
constexpr std::size_t kSurveyedChunks = 1 << 19;
constexpr std::size_t kSurveyedFoci = 1 << 14;
constexpr std::size_t kLongestSlices = 2000;

constexpr std::size_t kRecentTexts = 1 << 16;
// A browser can show only so many tracks. Past the usual few, each counts as if it took many bytes,
// so that the windows do not ask for more tracks than they will get.
constexpr std::size_t kUsualTracks = 16;
constexpr std::uint64_t kFurtherTrackWeight = 8000;

}  // namespace

Surveyor::Surveyor(Survey& survey, std::size_t processes)
    : survey_(survey),
      max_chunks_(std::max<std::size_t>(kSurveyedChunks / processes, 64)),
      max_foci_(std::max<std::size_t>(kSurveyedFoci / processes, 2)),
      max_longest_(kLongestSlices / processes),
      recent_texts_(kRecentTexts) {}

// The page holds each text once.
std::uint64_t Surveyor::weight_unless_recent(std::string_view text) {
  const std::uint64_t hash = std::hash<std::string_view>{}(text);
  return std::exchange(recent_texts_[hash % kRecentTexts], hash) == hash ? 0 : weight_of(text);
}

void Surveyor::weigh(SliceId slice, std::uint64_t weight) {
  std::vector<std::uint64_t>& weights = survey_.chunk_weights;
  for (; event_of(slice) >> survey_.chunk_shift >= max_chunks_; ++survey_.chunk_shift) {
    for (std::size_t i = 1; i < weights.size(); ++i) weights[i / 2] += std::exchange(weights[i], 0);
    weights.resize((weights.size() + 1) / 2);
  }
  const std::size_t chunk = event_of(slice) >> survey_.chunk_shift;
  if (chunk >= weights.size()) weights.resize(chunk + 1);
  weights[chunk] += weight;
}

void Surveyor::add_focus(Focus::Priority priority, std::uint64_t turn, SliceId slice) {
  if (foci_.at(number(priority))++ < max_foci_) survey_.foci.push_back({priority, turn, slice});
}

void Surveyor::add(const FinishedSlice& slice) {
  std::uint64_t weight = kSliceWeight;
  for (const std::string_view text : {slice.name, slice.site, slice.detail})
    weight += weight_unless_recent(text);
  if (slice.track >= survey_.slices_by_track.size())
    survey_.slices_by_track.resize(slice.track + 1);
  if (survey_.slices_by_track[slice.track]++ == 0 && slice.track >= kUsualTracks)
    weight += kFurtherTrackWeight;
  weigh(slice.id, weight);
  last_ = std::max(last_, slice.id);

  const bool is_sync =
      slice.role == Timeline::Role::hidden_sync || slice.role == Timeline::Role::explicit_sync;
  if (is_sync && sync_sites_.size() < max_foci_ && sync_sites_.insert(hash_of(slice.site)).second)
    add_focus(Focus::Priority::landmark, sync_sites_.size(), slice.id);

  // One more than is kept, to tell which are longer than the rest.
  const std::int64_t length = slice.end - slice.begin;
  if (longest_.size() > max_longest_) {
    if (length <= longest_.top().first) return;
    longest_.pop();
  }
  longest_.emplace(length, slice.id);
}

void Surveyor::add(const SliceArrow& arrow) {
  weigh(arrow.to, kArrowWeight);
  if (arrow.link != Timeline::Link::race) return;
  const bool is_first = arrow.occurrence <= 1;
  const auto priority = is_first ? Focus::Priority::finding : Focus::Priority::repeat;
  const std::uint64_t turn = is_first ? findings_++ : arrow.occurrence;
  add_focus(priority, turn, arrow.from);
  add_focus(priority, turn, arrow.to);
}

void Surveyor::add(const SliceFlag& flag) {
  add_focus(Focus::Priority::finding, findings_++, flag.near);
}

void Surveyor::finish(FinishedProcess process) {
  // Ranks that hang or disagree do so at the end.
  for (const SliceId edge : {last_, SliceId{}})
    survey_.foci.push_back({Focus::Priority::landmark, 0, edge});
  survey_.slices_by_track.resize(process.tracks.size());
  const std::int64_t ordinary = longest_.empty() ? 0 : longest_.top().first;
  for (; !longest_.empty(); longest_.pop()) {
    if (longest_.top().first > ordinary) survey_.longest.push_back(longest_.top().second);
  }
}

}  // namespace streamsan::thinning
