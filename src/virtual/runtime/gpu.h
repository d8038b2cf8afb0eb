#pragma once

// What the redirection of ops and NCCL need of the virtual GPU, beside the CUDA runtime's own
// calls.

#include <functional>

#include "capture/handles.h"
#include "events/footprint.h"

namespace streamsan::virtual_gpu {

bool is_capturing(Handle stream);

// Work that is being captured runs at once, since later ops need the shapes of its outputs. So the
// bytes that it is about to write are saved, and put back when the capture ends.
void save_for_undo(Handle stream, Range range);
// A node gets the stream that its graph is launched on.
using GraphNode = std::function<void(StreamHandle)>;
void add_graph_node(Handle stream, GraphNode node);

}  // namespace streamsan::virtual_gpu
