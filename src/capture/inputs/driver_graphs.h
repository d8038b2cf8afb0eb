#pragma once

// What the real or the virtual driver reports about graphs. Unless stated, call after the driver's
// own call has succeeded. A graph here may also be an executable.

#include <atomic>
#include <memory>
#include <vector>

#include "capture/handles.h"

namespace streamsan::driver {

void capture_began(StreamHandle stream) noexcept;
// Also after a failure, with no graph.
void capture_ended(StreamHandle stream, Handle graph) noexcept;
// For a clone or an executable, and for an executable that is updated.
void graph_copied(Handle copy, Handle original) noexcept;
// Before the call.
void graph_destroyed(Handle graph) noexcept;
void graph_launched(Handle executable, StreamHandle stream) noexcept;

// The analysis knows a node's work by its id for as long as this lives.
struct NamedWork {
  NamedWork();
  NamedWork(const NamedWork&) = delete;
  NamedWork& operator=(const NamedWork&) = delete;
  ~NamedWork();

  NodeId id;
  mutable std::atomic<bool> is_measurable{false};  // by --exact, at each replay
};
using Work = std::shared_ptr<const NamedWork>;

inline NodeId id_of(const Work& work) { return work ? work->id : NodeId{}; }

// Names what the stream has captured since its last node.
Work name_work(StreamHandle stream);

// As the events of the same names.
void node_measured(Handle graph, NodeId node, std::span<const Access> accesses) noexcept;
void capture_rewired(StreamHandle stream) noexcept;
void graph_built(Handle graph, std::vector<PlacedNode> nodes) noexcept;
void node_replaced(Handle graph, NodeId node, NodeId work) noexcept;

}  // namespace streamsan::driver
