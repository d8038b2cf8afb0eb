#include "capture/inputs/driver_graphs.h"

#include "capture/inputs/launches.h"

namespace streamsan::driver {
namespace {

void forget_graph(Recorder& recorder, Handle graph) {
  const GraphId id = recorder.handles.remove_graph(graph);
  if (is_set(id)) recorder.emit(GraphDestroyed{id});
}

}  // namespace

void capture_began(StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const StreamId id = recorder.stream(stream, thread);
    ++recorder.order_version;
    recorder.emit(CaptureBegan{recorder.handles.begin_capture(id), id});
  });
}

void capture_ended(StreamHandle stream, Handle graph) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    const GraphId id = recorder.handles.end_capture(recorder.stream(stream, thread));
    if (!is_set(id)) return;
    ++recorder.order_version;
    recorder.emit(CaptureEnded{id});
    if (graph == 0) return recorder.emit(GraphDestroyed{id});
    forget_graph(recorder, graph);
    recorder.handles.add_graph(graph, id);
  });
}

void graph_copied(Handle copy, Handle original) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.emit(GraphCopied{recorder.handles.graph(copy), recorder.handles.graph(original)});
  });
}

void graph_destroyed(Handle graph) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) { forget_graph(recorder, graph); });
}

void graph_launched(Handle executable, StreamHandle stream) noexcept {
  with_launch(stream, [&](Recorder& recorder, ThreadState&, Launched& launch) {
    const GraphLaunched replay{recorder.handles.graph(executable), launch.stream, launch.source};
    recorder.emit(replay);
    if (has_guarded_memory(recorder)) guard_replay(recorder, replay);
  });
}

void node_captured(NodeId node, StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    recorder.emit(NodeCaptured{node, recorder.stream(stream, thread)});
  });
}

void node_destroyed(NodeId node) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.emit(NodeDestroyed{node}); });
}

void capture_rewired(StreamHandle stream) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState& thread) {
    recorder.emit(CaptureRewired{recorder.stream(stream, thread)});
  });
}

void graph_built(Handle graph, std::vector<PlacedNode> nodes) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.emit(GraphBuilt{recorder.handles.graph(graph), std::move(nodes)});
  });
}

void node_replaced(Handle graph, NodeId node, NodeId work) noexcept {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.emit(NodeReplaced{recorder.handles.graph(graph), node, work});
  });
}

}  // namespace streamsan::driver
