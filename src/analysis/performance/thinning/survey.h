#pragma once

#include <queue>
#include <unordered_set>

#include "analysis/performance/timeline_sink.h"

namespace streamsan::thinning {

// A place that deserves full detail around it.
struct Focus {
  enum class Priority : std::uint8_t { finding, landmark, repeat };

  Priority priority = Priority::finding;
  std::uint64_t turn = 0;  // among those of its priority, so that processes take turns
  SliceId slice{};
};

// What the first reading of a recording tells of its timeline, in a bounded size.
struct Survey {
  // The events are cut into chunks of 2^chunk_shift, and a chunk is kept or merged as a whole.
  unsigned chunk_shift = 4;
  std::vector<std::uint64_t> chunk_weights;
  std::vector<std::uint64_t> slices_by_track;
  std::vector<Focus> foci;
  std::vector<SliceId> longest;  // those that stand out
};

class Surveyor final : public TimelineSink {
 public:
  // The surveys of all `processes` together stay within a few megabytes.
  Surveyor(Survey& survey, std::size_t processes);

  void add(const FinishedSlice& slice) override;
  void add(const SliceArrow& arrow) override;
  void add(const SliceFlag& flag) override;
  void finish(FinishedProcess process) override;

 private:
  using Length = std::pair<std::int64_t, SliceId>;

  std::uint64_t weight_unless_recent(std::string_view text);
  void weigh(SliceId slice, std::uint64_t weight);
  void add_focus(Focus::Priority priority, std::uint64_t turn, SliceId slice);

  Survey& survey_;
  std::size_t max_chunks_;
  std::size_t max_foci_;  // of each priority
  std::size_t max_longest_;
  std::array<std::size_t, 3> foci_{};  // by priority
  std::uint64_t findings_ = 0;
  SliceId last_{};
  std::vector<std::uint64_t> recent_texts_;  // their hashes, each in the one place that it can have
  std::unordered_set<std::uint64_t> sync_sites_;  // their hashes
  std::priority_queue<Length, std::vector<Length>, std::greater<>> longest_;
};

}  // namespace streamsan::thinning
