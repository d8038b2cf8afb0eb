// Ordering beyond events and syncs: memory words, host functions, contexts and watchdogs.

#include "program.h"

namespace streamsan {
namespace {

constexpr Address kWord = 0x9000;
const Verdicts kUnordered{"race missing-wait"};

class Ordered : public testing::Test {
 protected:
  void signal(StreamId stream, std::uint64_t value) {
    p.analysis.handle(ValueWritten{kWord, value, stream});
  }
  void await(StreamId stream, std::uint64_t value, Comparison comparison = Comparison::at_least) {
    p.analysis.handle(ValueWaited{kWord, value, stream, comparison});
  }
  StreamId stream_in(Context context, StreamKind kind) {
    const StreamId id{1000 + ++other_streams_};
    p.analysis.handle(StreamCreated{id, 0, kind, context});
    return id;
  }
  void sync(ContextId context) {
    p.analysis.handle(SyncBegan{ThreadId{1}, SyncTarget::device, 0, context});
    p.analysis.handle(SyncEnded{ThreadId{1}, true});
  }

  Program p;
  StreamId producer = p.stream();
  StreamId consumer = p.stream();

 private:
  std::uint32_t other_streams_ = 0;
};

TEST_F(Ordered, AWaitFollowsTheFirstValueThatEndsIt) {
  p.launch(producer, {write(kBlock)});
  signal(producer, 1);
  p.launch(producer, {write(kOtherBlock)});
  signal(producer, 2);
  await(consumer, 1);
  p.launch(consumer, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.launch(consumer, {read(kOtherBlock)});
  EXPECT_EQ(p.verdicts(), kUnordered);
}

TEST_F(Ordered, AFlagCanBeClearedAndSetAgain) {
  for (int step = 0; step < 4; ++step) {
    p.wait(producer, consumer);
    p.launch(producer, {write(kBlock)});
    signal(producer, 1);
    await(consumer, 1, Comparison::equal);
    p.launch(consumer, {read(kBlock)});
    if (step % 2 == 0) signal(consumer, 0);
    if (step % 2 == 1) p.launch(consumer, {write({kWord, kWord + 4})});
  }
  EXPECT_EQ(p.verdicts(), Verdicts{});
}

TEST_F(Ordered, AWaitMayBeQueuedBeforeItsWrite) {
  await(consumer, 1);
  p.launch(producer, {write(kBlock)});
  signal(producer, 1);
  p.launch(consumer, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
}

TEST_F(Ordered, WorkBehindAnUnknownSignalRacesOnlyPossibly) {
  await(consumer, 1);
  p.launch(consumer, {read(kBlock)});
  p.launch(producer, {write(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{"possible missing-wait"});
}

TEST_F(Ordered, AHostFunctionIsOrderedWithItsOwnStreamOnly) {
  const EventId function{100};
  const std::array reads{read(kBlock), read(kOtherBlock)};
  p.launch(producer, {write(kBlock)});
  p.analysis.handle(HostFunctionQueued{function, producer});
  p.launch(producer, {write(kBlock)});
  p.launch(consumer, {write(kOtherBlock)});
  p.analysis.handle(HostFunctionBegan{function});
  p.analysis.handle(HostAccessed{{.stack = p.next_line()}, {reads.data(), 1}, function});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.analysis.handle(HostAccessed{{.stack = p.next_line()}, reads, function});
  EXPECT_EQ(p.verdicts(), Verdicts{"race missing-host-sync"});
}

TEST_F(Ordered, AGreenContextIsSyncedAloneOrWithItsPrimaryContext) {
  const Context first{ContextId{1}, true};
  const Context second{ContextId{2}, true};
  const StreamId one = stream_in(first, StreamKind::legacy);
  const StreamId other = stream_in(second, StreamKind::legacy);
  p.launch(one, {write(kBlock)});
  sync({});
  p.launch(other, {write(kBlock)});
  sync(second.id);
  p.launch(one, {write(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  sync(second.id);
  p.launch(other, {write(kBlock)});
  EXPECT_EQ(p.verdicts(), kUnordered);
}

TEST_F(Ordered, TheSyncOfOneContextLeavesOutAnother) {
  p.launch(stream_in({ContextId{1}}, StreamKind::non_blocking), {write(kBlock)});
  sync({});
  p.launch(consumer, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), kUnordered);
}

TEST_F(Ordered, ARetiredCollectivesTensorsMayBeFreedButNotRead) {
  const EventId end = p.event();
  p.allocate(kBlock, producer);
  p.launch(consumer, {read(kBlock), write(kOtherBlock)});
  p.record(end, consumer);
  p.analysis.handle(CollectiveRetired{end});
  p.free(kBlock);
  p.allocate(kBlock, producer);
  p.launch(producer, {write(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.launch(producer, {read(kOtherBlock)});
  EXPECT_EQ(p.verdicts(), kUnordered);
}

}  // namespace
}  // namespace streamsan
