// Graphs beyond one plain capture: event nodes, executables, and nodes that are built or changed.

#include "program.h"

namespace streamsan {
namespace {

const Verdicts kMissingWait{"race missing-wait"};

class Graphed : public testing::Test {
 protected:
  template <class Body>
  GraphId capture(Body&& body) {
    const GraphId graph = graphs_.next();
    p.analysis.handle(CaptureBegan{graph, origin});
    body();
    p.analysis.handle(CaptureEnded{graph});
    return graph;
  }
  NodeId node(const std::vector<Access>& accesses) {
    const NodeId id = nodes_.next();
    capture([&] {
      p.launch(origin, accesses);
      p.analysis.handle(NodeCaptured{id, origin});
    });
    return id;
  }
  GraphId build(std::vector<PlacedNode> nodes) {
    const GraphId graph = graphs_.next();
    p.analysis.handle(GraphBuilt{graph, std::move(nodes)});
    return graph;
  }
  GraphId copy(GraphId original) {
    const GraphId graph = graphs_.next();
    p.analysis.handle(GraphCopied{graph, original});
    return graph;
  }
  void replay(GraphId graph, StreamId stream) {
    p.analysis.handle(GraphLaunched{graph, stream, {.stack = p.next_line()}});
  }
  void record_node(StreamId stream) { p.analysis.handle(EventRecorded{event, stream, {}, true}); }
  void wait_node(StreamId stream) { p.analysis.handle(EventWaited{event, stream, {}, true}); }

  Program p;
  StreamId origin = p.stream();
  StreamId branch = p.stream();
  StreamId main = p.stream();
  StreamId side = p.stream();
  EventId event = p.event();

 private:
  IdSource<GraphId> graphs_;
  IdSource<NodeId> nodes_;
};

TEST_F(Graphed, ARecordNodeCoversOnlyWhatPrecedesIt) {
  const GraphId graph = capture([&] {
    p.launch(origin, {write(kBlock)});
    record_node(origin);
    p.launch(origin, {write(kOtherBlock)});
  });
  replay(graph, main);
  p.wait(side, event);
  p.launch(side, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.launch(side, {read(kOtherBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{"race event-recorded-too-early"});
}

TEST_F(Graphed, AWaitNodeOrdersOnlyWhatFollowsIt) {
  const GraphId graph = capture([&] {
    p.launch(origin, {read(kOtherBlock)});
    wait_node(origin);
    p.launch(origin, {read(kBlock)});
  });
  p.launch(side, {write(kBlock)});
  p.record(event, side);
  replay(graph, main);
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.wait(side, main);
  p.launch(side, {write(kOtherBlock)});
  p.record(event, side);
  replay(graph, main);
  EXPECT_EQ(p.verdicts(), kMissingWait);
}

TEST_F(Graphed, EachBranchSignalsOnlyItsOwnWork) {
  const EventId other_event = p.event();
  const GraphId graph = capture([&] {
    p.wait(branch, origin);
    p.launch(branch, {write(kOtherBlock)});
    p.analysis.handle(EventRecorded{other_event, branch, {}, true});
    p.launch(origin, {write(kBlock)});
    record_node(origin);
    p.wait(origin, branch);
  });
  for (int step = 0; step < 3; ++step) replay(graph, main);
  p.launch(main, {read(kBlock), read(kOtherBlock)});
  const StreamId third = p.stream();
  p.wait(side, event);
  p.wait(third, other_event);
  p.launch(side, {read(kBlock)});
  p.launch(third, {read(kOtherBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.launch(side, {read(kOtherBlock)});
  p.launch(third, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts(2, "race event-recorded-too-early"));
}

TEST_F(Graphed, OnlyTheLaunchesOfOneExecutableRunInTurn) {
  const GraphId graph = capture([&] { p.launch(origin, {write(kBlock)}); });
  const GraphId executable = copy(graph);
  replay(executable, main);
  p.analysis.handle(GraphCopied{executable, graph});
  replay(executable, side);
  EXPECT_EQ(p.verdicts(), Verdicts{});
  replay(copy(graph), main);
  EXPECT_EQ(p.verdicts(), kMissingWait);
}

TEST_F(Graphed, BuiltNodesRaceUnlessEdgesOrderThem) {
  const NodeId writer = node({write(kBlock)});
  const NodeId reader = node({read(kBlock)});
  build({{writer}, {{}, {0}}, {reader, {1}}, {reader, {0}}});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  build({{writer}, {reader}});
  EXPECT_EQ(p.verdicts(), kMissingWait);
}

TEST_F(Graphed, AReplacedNodeTouchesItsNewMemoryOnly) {
  const NodeId first = node({write(kBlock)});
  const GraphId graph = build({{first}});
  p.analysis.handle(NodeReplaced{graph, first, node({write(kOtherBlock)})});
  replay(graph, main);
  p.launch(side, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.launch(side, {read(kOtherBlock)});
  EXPECT_EQ(p.verdicts(), kMissingWait);
}

TEST_F(Graphed, AChangeThatIsNotFollowedMakesReplaysUnknown) {
  const GraphId graph = build({{node({write(kBlock)})}});
  p.analysis.handle(NodeReplaced{graph});
  replay(graph, main);
  p.launch(side, {read(kBlock)});
  EXPECT_EQ(p.verdicts(), Verdicts{});
  EXPECT_EQ(p.analysis.coverage().launches_with_unknown_accesses, 1);
}

TEST_F(Graphed, MemoryThatWentBackToTheDriverIsFreedMemoryToo) {
  const GraphId graph = capture([&] { p.launch(origin, {write(kBlock)}); });
  p.analysis.handle(Released{kBlock});  // as when it is unmapped for a while
  replay(graph, main);
  EXPECT_EQ(p.verdicts(), Verdicts{});
  p.analysis.handle(Deallocated{kBlock});
  replay(graph, main);
  EXPECT_EQ(p.verdicts(), Verdicts{"hazard graph-uses-freed-memory"});
}

}  // namespace
}  // namespace streamsan
