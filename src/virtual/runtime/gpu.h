#pragma once

// What the redirection of ops and NCCL need of the virtual GPU, beside the CUDA runtime's own
// calls.

#include <functional>
#include <optional>

#include "capture/handles.h"
#include "events/footprint.h"

namespace streamsan::virtual_gpu {

bool is_capturing(Handle stream);

// Work that is being captured runs at once, since later ops need the shapes of its outputs. So the
// bytes that it is about to write are saved, and put back when the capture ends.
void save_for_undo(Handle stream, Range range);

// A node gets the stream that its graph is launched on.
using GraphNode = std::function<void(StreamHandle)>;
// For work whose accesses depend on what memory holds. It gives them, unless it has failed.
using MeasuredNode = std::function<std::optional<std::vector<Access>>(StreamHandle)>;
// Call before the work is reported. Both do nothing unless the stream is being captured.
void add_graph_node(Handle stream, GraphNode node);
void add_measured_node(Handle stream, MeasuredNode node);

// What an allocator cuts from the driver's memory. Those of a graph's pool stay in use when freed.
void note_block_allocated(Range range, bool is_for_graphs);
void note_block_freed(Address begin);

}  // namespace streamsan::virtual_gpu
