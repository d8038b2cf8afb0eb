#include "capture/inputs/driver_graphs.h"

#include "capture/inputs/launch_report.h"
#include "capture/tables/graph_table.h"
#include "capture/tables/stream_table.h"

namespace streamsan::driver {

void capture_began(StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    const StreamId id = stream_table().id_of(stream, thread);
    emit(thread, CaptureBegan{graph_table().begin_capture(id), id});
  });
}

void capture_ended(StreamHandle stream, Handle graph) noexcept {
  when_active([&](ThreadState& thread) {
    const GraphId id = graph_table().end_capture(stream_table().id_of(stream, thread));
    if (!is_set(id)) return;
    emit(thread, CaptureEnded{id});
    const GraphId gone = graph != 0 ? graph_table().assign(graph, id) : id;
    if (is_set(gone)) emit(thread, GraphDestroyed{gone});
  });
}

void graph_copied(Handle copy, Handle original) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, GraphCopied{graph_table().id_of(copy), graph_table().id_of(original)});
  });
}

void graph_destroyed(Handle graph) noexcept {
  when_active([&](ThreadState& thread) {
    const GraphId id = graph_table().remove(graph);
    if (is_set(id)) emit(thread, GraphDestroyed{id});
  });
}

void graph_launched(Handle executable, StreamHandle stream) noexcept {
  report_launch(stream, [&](LaunchReport& launch) {
    emit(launch.thread, GraphLaunched{graph_table().id_of(executable), launch.event.stream,
                                      launch.event.source, launch.thread.measurement});
  });
}

NamedWork::NamedWork() {
  static std::atomic<std::uint64_t> named{0};
  id = static_cast<NodeId>(++named);
}

NamedWork::~NamedWork() {
  when_active([&](ThreadState& thread) { emit(thread, NodeDestroyed{id}); });
}

Work name_work(StreamHandle stream) {
  Work work = std::make_shared<NamedWork>();
  when_active([&](ThreadState& thread) {
    emit(thread, NodeCaptured{work->id, stream_table().id_of(stream, thread)});
  });
  return work;
}

void node_measured(Handle graph, NodeId node, std::span<const Access> accesses) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, NodeMeasured{graph_table().id_of(graph), node, accesses});
  });
}

void capture_rewired(StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, CaptureRewired{stream_table().id_of(stream, thread)});
  });
}

void graph_built(Handle graph, std::vector<PlacedNode> nodes) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, GraphBuilt{graph_table().id_of(graph), std::move(nodes)});
  });
}

void node_replaced(Handle graph, NodeId node, NodeId work) noexcept {
  when_active([&](ThreadState& thread) {
    emit(thread, NodeReplaced{graph_table().id_of(graph), node, work});
  });
}

}  // namespace streamsan::driver
