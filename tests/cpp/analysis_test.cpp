#include <gmock/gmock.h>

#include "program.h"

namespace streamsan {
namespace {

using testing::HasSubstr;

class TwoStreams : public testing::Test, public Program {
 protected:
  TwoStreams() {
    analysis.handle(StreamDescribed{side, "loader"});
    allocate(kBlock, main);
  }
  [[nodiscard]] const Finding& only_finding() const {
    EXPECT_EQ(analysis.findings().size(), 1U);
    return analysis.findings().at(0);
  }

  StreamId main = stream(StreamKind::legacy);
  StreamId side = stream();
};

TEST_F(TwoStreams, AMissingWaitNamesBothLinesAndTheFix) {
  launch(side, {write(kBlock)});
  launch(main, {read(kBlock)});
  EXPECT_EQ(only_finding().fix,
            "make the default stream wait for stream \"loader\": after test.py:2, add\n"
            "    torch.cuda.default_stream().wait_stream(torch.cuda.current_stream())");
  EXPECT_EQ(only_finding().memory->allocated_at.at(0).line, 1U);
}

TEST_F(TwoStreams, ReadsDoNotRace) {
  launch(side, {read(kBlock)});
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, ABlockingStreamIsOrderedWithTheLegacyOne) {
  launch(stream(StreamKind::blocking), {write(kBlock)});
  launch(main, {write(kBlock)});
  launch(stream(StreamKind::per_thread), {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, ADeviceSyncCoversOnlyItsDevice) {
  launch(stream(StreamKind::non_blocking, 1), {write(kBlock)});
  sync(SyncTarget::device, 0);
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race missing-wait"});
}

TEST_F(TwoStreams, ADeviceEventOrdersAllStreams) {
  const EventId all = event();
  launch(stream(StreamKind::non_blocking, 1), {write(kBlock)});
  analysis.handle(DeviceEventRecorded{all, 1});
  analysis.handle(DeviceEventWaited{all, 0});
  launch(side, {read(kBlock)});
  launch(stream(), {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, RecognisesAWaitInTheWrongDirection) {
  launch(side, {write(kBlock)});
  wait(side, main);
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race wait-in-wrong-direction"});
}

TEST_F(TwoStreams, RecognisesAnEventRecordedTooEarly) {
  const EventId ready = event();
  record(ready, side);
  launch(side, {write(kBlock)});
  wait(main, ready);
  record(ready, side);
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race event-recorded-too-early"});
}

TEST_F(TwoStreams, WarnsOfAnEventThatWasNeverRecorded) {
  launch(side, {write(kBlock)});
  wait(main, event());
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), (Verdicts{"hazard event-never-recorded", "race event-never-recorded"}));
}

TEST_F(TwoStreams, AssumesNothingBadOfAnOlderEvent) {
  wait(main, EventId{99});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, RecognisesASyncOfTheWrongStream) {
  launch(side, {write(kBlock)});
  sync(main);
  touch_on_host({read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race synced-wrong-stream"});
}

TEST_F(TwoStreams, RecognisesALaunchOffTheCurrentStream) {
  launch(side, {write(kBlock)});
  const std::array accesses{read(kBlock)};
  analysis.handle(
      Launched{main, {.stack = next_line(), .ignored_stream = side}, {}, true, accesses});
  EXPECT_EQ(verdicts(), Verdicts{"race launch-on-wrong-stream"});
}

TEST_F(TwoStreams, TheLaunchesOfOneOpNeverRace) {
  const std::array accesses{write(kBlock)};
  for (const StreamId each : {main, side})
    analysis.handle(Launched{each, {}, CallId{7}, true, accesses});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, AGuessIsCertainOnlyIfAllOfItIsCovered) {
  launch(side, {write(kBlock, Extent::guessed)});
  launch(main, {read({kBlock.begin, kBlock.begin + 8})});
  launch(main, {read(kBlock, Extent::guessed)});
  launch(main, {read(kBlock)});
  ASSERT_EQ(verdicts(), (Verdicts{"possible missing-wait", "race missing-wait"}));
  ASSERT_EQ(analysis.findings()[0].related.size(), 1U);
  EXPECT_FALSE(analysis.findings()[0].related[0].certain);
}

TEST_F(TwoStreams, FoldsRepeatsOfTheSameSites) {
  const std::array accesses{write(kBlock)};
  const Launched first{side, {.stack = next_line()}, {}, true, accesses};
  const Launched second{main, {.stack = next_line()}, {}, true, accesses};
  for (int i = 0; i < 3; ++i) {
    analysis.handle(first);
    analysis.handle(second);
    sync(SyncTarget::device, 0);
  }
  EXPECT_EQ(only_finding().count, 3U);
}

TEST_F(TwoStreams, ReusedMemoryOffersAWaitAndRecordStream) {
  launch(side, {read(kBlock)});
  free(kBlock);
  allocate({kBlock.begin, kBlock.begin + 64}, main);
  launch(main, {write({kBlock.begin, kBlock.begin + 64})});
  EXPECT_EQ(only_finding().cause, "memory-reuse");
  EXPECT_THAT(only_finding().fix, HasSubstr("wait for stream \"loader\": after test.py:2"));
  EXPECT_THAT(only_finding().fix,
              HasSubstr("test.py:1 allocates, before test.py:2\n    tensor.record_stream("));
}

TEST_F(TwoStreams, RecognisesRecordStreamWithTheWrongStream) {
  launch(side, {read(kBlock)});
  analysis.handle(RecordStreamCalled{kBlock.begin, main, next_line()});
  free(kBlock);
  allocate(kBlock, main);
  launch(main, {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race record-stream-wrong-stream"});
}

TEST_F(TwoStreams, AGuardedFreeDropsOnlyWhatItsEventsCover) {
  launch(side, {read(kBlock)});
  launch(stream(), {read(kBlock)});
  analysis.handle(FreeRequested{kBlock.begin});
  analysis.handle(FreeGuarded{kBlock.begin, side});
  analysis.handle(FreeCompleted{kBlock.begin, true});
  allocate(kBlock, main);
  launch(main, {write(kBlock)});
  EXPECT_EQ(only_finding().parties[0].stack[0].line, 3U);
}

TEST_F(TwoStreams, AFreeThatWasSafeByLuckIsAHazard) {
  launch(side, {read(kBlock)});
  free(kBlock);
  allocate(kOtherBlock, main);
  EXPECT_EQ(verdicts(), Verdicts{"hazard unordered-free"});
}

TEST_F(TwoStreams, AWaitBeforeTheNextAllocationMakesAFreeSafe) {
  launch(side, {read(kBlock)});
  free(kBlock);
  wait(main, side);
  allocate(kOtherBlock, main);
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, HistoryEndsWhenMemoryReturnsToTheDriver) {
  launch(side, {write(kBlock)});
  free(kBlock);
  analysis.handle(Released{kBlock});
  allocate(kBlock, main);
  launch(main, {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(TwoStreams, APointerReachesToTheEndOfItsBlockAndNoFurther) {
  allocate(kOtherBlock, main);
  const std::array pointer{write({kBlock.begin + 8, kOtherBlock.end}, Extent::guessed)};
  analysis.handle(Launched{side, {.stack = next_line()}, {}, true, pointer, true});
  launch(main, {read(kOtherBlock), read({kBlock.begin, kBlock.begin + 8})});
  EXPECT_EQ(verdicts(), Verdicts{});
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race missing-wait"});
}

TEST_F(TwoStreams, ALongRunOfOneStreamLosesNothing) {
  launch(main, {write(kBlock)});
  for (int i = 0; i < 9000; ++i) {
    allocate(kOtherBlock, main);
    launch(main, {write(kOtherBlock)});
    free(kOtherBlock);
  }
  launch(side, {read(kBlock)});
  EXPECT_EQ(only_finding().parties[0].stack[0].line, 2U);
}

TEST_F(TwoStreams, ABlockOutlivesTheSyncThatEndsItsHistory) {
  launch(main, {write(kBlock)});
  allocate(kOtherBlock, main);
  free(kOtherBlock);
  allocate(kOtherBlock, main);
  sync(main);
  launch(main, {write(kOtherBlock)});
  launch(side, {write(kOtherBlock)});
  EXPECT_EQ(only_finding().memory->allocated_at.at(0).line, 5U);
}

class Captured : public TwoStreams {
 protected:
  Captured() {
    analysis.handle(CaptureBegan{kGraph, side});
    launch(side, {write(kBlock)});
  }
  void end_capture() { analysis.handle(CaptureEnded{kGraph}); }
  void replay(StreamId on) { analysis.handle(GraphLaunched{kGraph, on, {.stack = next_line()}}); }

  static constexpr GraphId kGraph{1};
};

TEST_F(Captured, WorkDoesNotRunUntilItIsReplayed) {
  end_capture();
  launch(main, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
  replay(side);
  EXPECT_EQ(only_finding().parties[1].origin_stack.at(0).line, 2U);
}

TEST_F(Captured, BranchesRaceWithoutAnEdge) {
  const StreamId branch = stream();
  wait(branch, side);
  launch(branch, {write(kBlock)});
  launch(side, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{"race missing-wait"});
}

TEST_F(Captured, ReplaysOfOneGraphAreOrdered) {
  end_capture();
  replay(side);
  replay(main);
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(Captured, AReplayOnFreedMemoryIsReported) {
  end_capture();
  free(kBlock);
  replay(main);
  allocate(kBlock, main);
  replay(main);
  EXPECT_EQ(verdicts(),
            (Verdicts{"hazard graph-uses-freed-memory", "race graph-uses-freed-memory"}));
}

}  // namespace
}  // namespace streamsan
