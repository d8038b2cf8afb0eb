#include "analysis/measured_launches.h"

#include <gmock/gmock.h>

#include "program.h"

namespace streamsan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Range kFirstHalf{kBlock.begin, 0x1200};
constexpr Range kSecondHalf{0x1200, kBlock.end};

class Measured : public testing::Test {
 protected:
  Measured() {
    program.allocate(kBlock, a);
    program.allocate(kOtherBlock, a);
  }

  template <class Concrete>
  void handle(const Concrete& event) {
    launches.wants(event) ? launches.take(event) : program.analysis.handle(event);
  }
  void launch(StreamId stream, const std::vector<Access>& accesses, Measurement measurement = {}) {
    handle(Launched{.stream = stream,
                    .source = {.stack = program.next_line()},
                    .accesses = accesses,
                    .measurement = measurement});
  }
  void measure(MeasurementId id, const std::vector<Access>& accesses, NodeId node = {}) {
    handle(KernelMeasured{id, node, accesses});
    handle(MeasurementEnded{id});
  }
  [[nodiscard]] std::size_t gaps() { return program.analysis.log().gaps().entries().size(); }

  Program program;
  const StreamId a = program.stream();
  const StreamId b = program.stream();
  const MeasurementId first{1};
  const MeasurementId second{2};
  MeasuredLaunches launches{program.analysis,
                            [this](const Event& event) { program.analysis.handle(event); }};
};

TEST_F(Measured, BytesMakeAGuessCertainOrEndIt) {
  launch(a, {write(kBlock, Extent::guessed)}, {Measuring::guesses, first});
  launch(b, {read(kSecondHalf)});
  launch(b, {read(kFirstHalf)});
  EXPECT_THAT(program.verdicts(), IsEmpty());
  measure(first, {write(kFirstHalf)});
  ASSERT_THAT(program.verdicts(), ElementsAre("race missing-wait"));
  EXPECT_EQ(program.analysis.findings()[0].parties[1].stack[0].line, program.line);
}

TEST_F(Measured, ResultsMayComeInAnyOrder) {
  launch(a, {write(kBlock, Extent::guessed)}, {Measuring::all, first});
  launch(b, {write(kBlock, Extent::guessed)}, {Measuring::all, second});
  measure(second, {write(kSecondHalf)});
  EXPECT_EQ(program.analysis.coverage().launches, 0);
  measure(first, {write(kFirstHalf)});
  EXPECT_EQ(program.analysis.coverage().launches, 2);
  EXPECT_THAT(program.verdicts(), IsEmpty());
}

TEST_F(Measured, BytesThatNoPointerNamesCount) {
  launch(a, {read(kBlock, Extent::guessed)}, {Measuring::all, first});
  launch(b, {read(kOtherBlock)});
  measure(first, {{Mode::write, Extent::exact, Footprint::of_ranges({kFirstHalf, kOtherBlock})}});
  EXPECT_THAT(program.verdicts(), ElementsAre("race missing-wait"));
}

TEST_F(Measured, AKernelWithoutPtxKeepsTheGuessesThatShowNoAccess) {
  launch(a, {write(kBlock, Extent::guessed), write(kOtherBlock, Extent::guessed)},
         {Measuring::touched, first});
  launch(b, {read(kSecondHalf)});
  launch(b, {read({0x2000, 0x2004})});
  measure(first, {write(kFirstHalf)});
  ASSERT_THAT(program.verdicts(), ElementsAre("possible missing-wait"));
  EXPECT_EQ(program.analysis.findings()[0].parties[1].stack[0].line, program.line);
}

TEST_F(Measured, WithoutAResultTheGuessStaysAndIsCounted) {
  launch(a, {write(kBlock, Extent::guessed)}, {Measuring::all, first});
  launch(a, {write(kOtherBlock, Extent::guessed)}, {Measuring::all, second});
  launch(b, {read(kSecondHalf)});
  handle(MeasurementEnded{first});
  EXPECT_EQ(gaps(), 1);
  launches.give_up();
  EXPECT_EQ(gaps(), 2);
  EXPECT_THAT(program.verdicts(), ElementsAre("possible missing-wait"));
}

TEST_F(Measured, EachReplayHasItsOwnBytes) {
  const GraphId graph{1};
  const NodeId node{1};
  handle(CaptureBegan{graph, a});
  launch(a, {write(kBlock, Extent::guessed)}, {Measuring::all});
  handle(NodeCaptured{node, a});
  handle(CaptureEnded{graph});
  launch(b, {read(kSecondHalf)});
  handle(GraphLaunched{graph, a, {}, {.id = first}});
  measure(first, {write(kFirstHalf)}, node);
  EXPECT_THAT(program.verdicts(), IsEmpty());
  handle(GraphLaunched{graph, a, {}, {.id = second}});
  measure(second, {write(kSecondHalf)}, node);
  EXPECT_THAT(program.verdicts(), ElementsAre("race missing-wait"));
}

}  // namespace
}  // namespace streamsan
