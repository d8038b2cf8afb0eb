// Thinning, on runs that the virtual GPU cannot make: with real times, or with very many parts.

#include <gtest/gtest.h>

#include "analysis/performance/thinning/thinner.h"
#include "analysis/performance/timeline_builder.h"
#include "program.h"

namespace streamsan {
namespace {

using Script = std::function<void(TimelineBuilder&)>;

Timeline thinned_timeline_of(const Script& script, std::size_t processes, std::size_t horizon) {
  const auto read = [&](TimelineSink&& sink) {
    TimelineBuilder builder(sink, {}, {.horizon = horizon});
    script(builder);
    builder.finish();
  };
  std::vector<thinning::Survey> surveys(processes);
  for (thinning::Survey& survey : surveys) read(thinning::Surveyor(survey, processes));
  Timeline timeline;
  for (const thinning::Plan& plan : thinning::make_plans(surveys))
    read(thinning::Thinner(timeline, plan));
  align_processes(timeline);
  return timeline;
}

std::uint64_t work_in(const Timeline& timeline) {
  std::uint64_t count =
      std::ranges::count(timeline.slices, Timeline::Role::work, &Timeline::Slice::role);
  for (const Timeline::Bar& bar : timeline.bars) count += bar.counts[number(Timeline::Role::work)];
  return count;
}

TEST(Thinning, KeepsRacesAndLongKernelsWhoseTimesComeLate) {
  constexpr std::uint32_t kLaunches = 40'000;
  constexpr std::uint32_t kBatch = 500;
  constexpr std::uint32_t kSlow = 18'000;
  constexpr std::uint64_t kStart = 1'000'000'000;
  constexpr std::int64_t kLength = 700;
  const auto script = [&](TimelineBuilder& builder) {
    builder.handle(TimingBegan{1, true});
    for (const StreamId stream : {StreamId{1}, StreamId{2}}) builder.handle(StreamCreated{stream});
    const std::vector accesses{write(kBlock)};
    for (std::uint32_t i = 1; i <= kLaunches; ++i) {
      builder.handle(ClockRead{ThreadId{1}, kStart + i * 10'000ULL, i});
      Launched launch{StreamId{i == 35'000 ? 2U : 1U}};
      if (i == 1000 || i == 35'000) launch.accesses = accesses;
      builder.handle(launch);
      for (std::uint32_t done = i - kBatch + 1; i % kBatch == 0 && done <= i; ++done) {
        const std::uint64_t begin = kStart + done * 10'000ULL + 100;
        builder.handle(WorkTimed{done, {}, begin, begin + (done == kSlow ? 9 : 1) * kLength});
      }
    }
  };
  const Timeline timeline = thinned_timeline_of(script, 2, kBatch);
  EXPECT_EQ(work_in(timeline), 2 * kLaunches);
  EXPECT_FALSE(timeline.bars.empty());
  EXPECT_TRUE(timeline.notes.empty());
  EXPECT_EQ(std::ranges::count(timeline.arrows, Timeline::Link::race, &Timeline::Arrow::link), 2);
  const auto length = [](const Timeline::Slice& slice) { return slice.end - slice.begin; };
  EXPECT_EQ(std::ranges::count(timeline.slices, 9 * kLength, length), 2);
  for (const Timeline::Bar& bar : timeline.bars) {
    ASSERT_LE(0, bar.begin);
    ASSERT_LE(bar.begin, bar.end);
    ASSERT_LE(bar.end, kLaunches * 10'000LL);
  }
}

TEST(Thinning, NamesThatNeverRepeatLeaveRoomAroundALateRace) {
  constexpr std::uint32_t kOps = 20'000;
  const auto name_of_op = [](std::uint32_t op) {
    return std::to_string(op) + std::string(200, '<');
  };
  const auto script = [&](TimelineBuilder& builder) {
    for (const StreamId stream : {StreamId{1}, StreamId{2}}) builder.handle(StreamCreated{stream});
    for (std::uint32_t op = 1; op <= kOps; ++op) {
      builder.handle(NameDefined{name_of_op(op)});
      builder.handle(OpBegan{op, NameId{op}});
      builder.handle(OpEnded{op});
    }
    const std::vector accesses{write(kBlock)};
    for (const StreamId stream : {StreamId{1}, StreamId{2}})
      builder.handle(Launched{.stream = stream, .accesses = accesses});
  };
  const Timeline timeline = thinned_timeline_of(script, 1, SIZE_MAX);
  EXPECT_FALSE(timeline.bars.empty());
  EXPECT_EQ(std::ranges::count(timeline.texts, name_of_op(kOps - 10)), 1);
}

TEST(Thinning, StreamsWithoutRoomShareATrack) {
  constexpr std::uint32_t kStreams = 300;
  constexpr std::size_t kProcesses = 16;
  const auto script = [&](TimelineBuilder& builder) {
    for (std::uint32_t i = 1; i <= kStreams; ++i) {
      builder.handle(StreamCreated{StreamId{i}});
      builder.handle(Launched{StreamId{i}});
    }
  };
  const Timeline timeline = thinned_timeline_of(script, kProcesses, SIZE_MAX);
  EXPECT_EQ(work_in(timeline), kProcesses * kStreams);
  EXPECT_LT(timeline.tracks.size(), kProcesses * kStreams / 2);
  EXPECT_TRUE(timeline.tracks.back().name.ends_with(" less busy streams"));
}

}  // namespace
}  // namespace streamsan
