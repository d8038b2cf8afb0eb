#pragma once

// What the real or the virtual driver reports about graphs. Unless stated, call after the driver's
// own call has succeeded. A graph here may also be an executable.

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

// As the events of the same names.
void node_captured(NodeId node, StreamHandle stream) noexcept;
void node_destroyed(NodeId node) noexcept;
void capture_rewired(StreamHandle stream) noexcept;
void graph_built(Handle graph, std::vector<PlacedNode> nodes) noexcept;
void node_replaced(Handle graph, NodeId node, NodeId work) noexcept;

}  // namespace streamsan::driver
