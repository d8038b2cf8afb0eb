// One host clock per thread, beyond what the oracle covers.

#include <gmock/gmock.h>

#include "program.h"
#include "report/baseline.h"

namespace streamsan {
namespace {

using testing::HasSubstr;

const Verdicts kLucky{"hazard ordered-by-another-thread"};
constexpr HandOffId kLock{7};

class Threads : public testing::Test, public Program {
 protected:
  static constexpr std::uint32_t kMain = 1;
  static constexpr std::uint32_t kOther = 2;
  static constexpr std::uint32_t kNative = 3;  // is not followed

  explicit Threads(Suppressions suppressions = {}) : Program(std::move(suppressions)) {
    for (const std::uint32_t id : {kOther, kMain}) {
      on(id);
      analysis.handle(RoleTaken{ThreadRole::followed});
    }
  }

  void on(std::uint32_t id) { analysis.handle(ThreadSwitched{thread = ThreadId{id}}); }
  void release(HandOffId object) { analysis.handle(HandOffReleased{object}); }
  void acquire(HandOffId object) { analysis.handle(HandOffAcquired{object}); }
  void sync_on(std::uint32_t id, StreamId stream) {
    on(id);
    sync(stream);
    on(kMain);
  }
  GraphId capture(const Access& access) {
    analysis.handle(CaptureBegan{GraphId{1}, first});
    launch(first, {access});
    analysis.handle(CaptureEnded{GraphId{1}});
    return GraphId{1};
  }
  void replay(GraphId graph, StreamId stream) {
    analysis.handle(GraphLaunched{graph, stream, {.stack = next_line()}});
  }
  [[nodiscard]] std::size_t gaps() const { return analysis.log().gaps().entries().size(); }

  StreamId first = stream();
  StreamId second = stream();
};

TEST_F(Threads, AHazardNamesBothAccessesAndTheSync) {
  launch(first, {write(kBlock)});
  sync_on(kOther, first);
  launch(second, {read(kBlock)});
  ASSERT_EQ(verdicts(), kLucky);
  const Finding& finding = analysis.findings()[0];
  EXPECT_THAT(finding.note, HasSubstr("the sync at test.py:2"));
  EXPECT_THAT(finding.fix, HasSubstr("before test.py:3, add"));
}

TEST_F(Threads, AThreadThatIsNotFollowedNeitherCausesNorSuffersAHazard) {
  launch(first, {write(kBlock)});
  sync_on(kNative, first);
  launch(second, {write(kBlock)});
  sync(second);
  on(kNative);
  launch(first, {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(Threads, AServersWaitCountsOnceItsResultsAreTaken) {
  on(kNative);
  analysis.handle(RoleTaken{.role = ThreadRole::server, .results = kLock});
  launch(first, {write(kBlock), write(kOtherBlock)});
  wait(second, first);
  on(kMain);
  launch(second, {read(kBlock)});
  ASSERT_EQ(verdicts(), kLucky);
  EXPECT_THAT(analysis.findings()[0].note, HasSubstr("the wait of stream B"));
  acquire(kLock);
  launch(second, {read(kOtherBlock)});
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, APoolSharesBothWays) {
  const PoolChanged entry{HandOffId{9}};
  launch(first, {write(kBlock)});
  sync(first);
  analysis.handle(entry);
  on(kNative);
  analysis.handle(entry);
  launch(second, {write(kBlock)});
  wait(first, second);
  on(kMain);
  analysis.handle(PoolChanged{});
  launch(first, {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
  sync_on(kOther, first);
  on(kNative);
  launch(second, {read(kBlock)});
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, ABlockCarriesWhatItsUsersKnewToItsNextOwner) {
  allocate(kBlock, first);
  launch(second, {write(kBlock)});
  wait(first, second);
  on(kOther);
  free(kBlock);
  allocate(kBlock, first);
  launch(first, {write(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
}

TEST_F(Threads, ReuseThatOnlyAnotherThreadMakesSafeIsAHazard) {
  allocate(kBlock, first);
  launch(second, {read(kBlock)});
  sync_on(kOther, second);
  free(kBlock);
  allocate(kBlock, first);
  launch(first, {write(kBlock)});
  ASSERT_EQ(verdicts(), kLucky);
  EXPECT_THAT(analysis.findings()[0].fix, HasSubstr("record_stream"));
}

TEST_F(Threads, TheHostNeedsItsOwnSyncUnlessThePinnedBlockIsNew) {
  allocate(kBlock, {}, Pool::pinned);
  launch(first, {write(kBlock)});
  sync_on(kOther, first);
  touch_on_host({read(kBlock)});
  EXPECT_EQ(verdicts(), kLucky);
  analysis.handle(FreeRequested{kBlock.begin});
  allocate(kBlock, {}, Pool::pinned);
  touch_on_host({write(kBlock)});
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, ReplaysRunInTurnButDoNotPassOnOthersWaits) {
  const GraphId graph = capture(write(kBlock));
  replay(graph, first);
  launch(first, {write(kOtherBlock)});
  on(kOther);
  wait(second, first);
  on(kMain);
  replay(graph, second);
  EXPECT_EQ(verdicts(), Verdicts{});
  launch(second, {read(kOtherBlock)});
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, AReplayNeedsItsOwnThreadsSync) {
  const GraphId graph = capture(write(kBlock));
  launch(first, {read(kBlock)});
  sync_on(kOther, first);
  replay(graph, second);
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, AThreadThatIsAboutToStartMissesItsParentsLaterSync) {
  const ThreadStartId start{1};
  analysis.handle(ThreadEnded{ThreadId{kOther}});
  launch(first, {write(kBlock)});
  analysis.handle(ThreadRequested{start});
  sync(first);
  on(4);
  analysis.handle(RoleTaken{ThreadRole::followed, start});
  launch(second, {read(kBlock)});
  EXPECT_EQ(verdicts(), kLucky);
}

TEST_F(Threads, FinishedAccessesPastTheCapAreCountedAndBlurNoRace) {
  constexpr Address kRows = 2 * History::kCapacity;
  allocate({0, 2 * kRows}, first);
  for (Address row = 0; row < kRows; ++row) {
    launch(first, {write({2 * row, 2 * row + 1})});
    sync(first);
  }
  launch(first, {write({3, 4})});
  launch(second, {read({1, 2})});
  EXPECT_EQ(gaps(), 0U);
  on(kOther);
  launch(second, {read({0, 1})});
  EXPECT_EQ(verdicts(), Verdicts{});
  EXPECT_EQ(gaps(), 1U);
  EXPECT_EQ(analysis.coverage().merged_accesses, 0U);
}

TEST_F(Threads, ThreadsAndStreamsThatComeAndGoLeaveNothingBesideAnIdleThread) {
  for (std::uint32_t id = 10; id < 2000; ++id) {
    const ThreadStartId start{id};
    analysis.handle(ThreadRequested{start});
    on(id);
    analysis.handle(RoleTaken{ThreadRole::followed, start});
    const StreamId own = stream();
    launch(own, {write(kBlock)});
    sync(own);
    analysis.handle(StreamDestroyed{own});
    release(kLock);
    analysis.handle(ThreadEnded{thread});
    on(kMain);
    acquire(kLock);
  }
  EXPECT_EQ(verdicts(), Verdicts{});
  EXPECT_EQ(gaps(), 0U);
  EXPECT_EQ(analysis.hand_off_count(), 3U);
  EXPECT_LT(analysis.stream_count(), 70U);
}

TEST_F(Threads, AnObjectPastTheCapStillHandsOffAndIsCounted) {
  launch(first, {write(kBlock)});
  sync(first);
  for (std::uint64_t object = 1; object < 2 * ThreadOrder::kObjectsKept; ++object)
    release(HandOffId{object});
  EXPECT_LE(analysis.hand_off_count(), ThreadOrder::kObjectsKept + 2);
  on(kOther);
  acquire(kLock);
  launch(second, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
  EXPECT_EQ(gaps(), 1U);
}

class SuppressedThreads : public Threads {
 protected:
  SuppressedThreads() : Threads(Suppressions::parse("race:test.py:1 <-> test.py:3", "rules")) {}
};

TEST_F(SuppressedThreads, ARuleForTheRaceHoldsUnderEverySchedule) {
  launch(first, {write(kBlock)});
  sync_on(kOther, first);
  launch(second, {read(kBlock)});
  EXPECT_EQ(verdicts(), Verdicts{});
  EXPECT_EQ(analysis.coverage().suppressed, 1U);
}

TEST_F(Threads, ABaselineOfTheHazardHoldsWhenItBecomesARace) {
  launch(first, {write(kBlock)});
  sync_on(kOther, first);
  launch(second, {read(kBlock)});
  const std::vector<std::string> rules = new_rules_for({.findings = analysis.findings()}, {}, "");
  ASSERT_EQ(rules.size(), 1U);
  Suppressions baseline = Suppressions::parse(rules[0], "baseline");
  Finding finding = analysis.findings()[0];
  EXPECT_TRUE(baseline.matches(finding));
  EXPECT_TRUE(baseline.matches(Category::race, finding.parties));
  finding.parties[1].stack[0].file = "other.py";
  EXPECT_FALSE(baseline.matches(finding));
}

TEST(Atomics, OnlyAnAccessOfUnknownDirectionLeavesARaceInDoubt) {
  const auto verdicts_beside = [](Mode mode) {
    Program program;
    program.launch(program.stream(), {{Mode::atomic, Extent::exact, Footprint(kBlock)}});
    program.launch(program.stream(), {{mode, Extent::exact, Footprint(kBlock)}});
    return program.verdicts();
  };
  EXPECT_EQ(verdicts_beside(Mode::atomic), Verdicts{});
  EXPECT_EQ(verdicts_beside(Mode::read), Verdicts{"race missing-wait"});
  EXPECT_EQ(verdicts_beside(Mode::unknown), Verdicts{"possible missing-wait"});
}

}  // namespace
}  // namespace streamsan
