#pragma once

#include <map>

#include "analysis/performance/timeline_sink.h"

namespace streamsan {

// Adds all that it is given of one process to a timeline.
class TimelineCollector final : public TimelineSink {
 public:
  explicit TimelineCollector(Timeline& timeline) : timeline_(timeline) {}

  void add(const FinishedSlice& slice) override;
  void add(const SliceArrow& arrow) override;
  void add(const SliceFlag& flag) override;
  // Each track's bars must come together, in the order of time.
  void add(const Timeline::Bar& bar);
  void finish(FinishedProcess process) override;

  // Whether the timeline has this text already, so that another use of it is free.
  [[nodiscard]] bool has(std::string_view text) const {
    return text.empty() || texts_.contains(text);
  }

 private:
  using Index = Timeline::Index;

  struct Arrow {
    SliceId from{};
    SliceId to{};
    Timeline::Link link = Timeline::Link::launch;
    Index text = 0;
  };

  Index intern(std::string_view text);
  void add_slices_and_links();

  Timeline& timeline_;
  std::map<std::string, Index, std::less<>> texts_;
  std::vector<std::pair<SliceId, Timeline::Slice>> slices_;
  std::vector<Arrow> arrows_;
  std::vector<std::pair<SliceId, Index>> flags_;
};

// Once all processes are in: makes each one's times start at zero, or keeps real ones together.
void align_processes(Timeline& timeline);

}  // namespace streamsan
