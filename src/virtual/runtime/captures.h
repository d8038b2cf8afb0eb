#pragma once

// How the calls on streams and events take part in a capture.

#include <cuda_runtime_api.h>

#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {

void note_record(Handle event, Handle stream, bool is_external);
void note_wait(Handle event, Handle stream);

// A sync is an error on a stream that is being captured, and ruins the capture.
cudaError_t forbid_in_capture(Handle stream);
cudaError_t forbid_in_any_capture();

// Whether a graph may still hold addresses.
bool graphs_exist();

void add_graph_node(Handle stream, cudaGraphNodeType type, GraphNode node);
// Runs the work now, and again in each replay if the stream is being captured.
void enqueue(StreamHandle stream, cudaGraphNodeType type, Range written, const GraphNode& work);

}  // namespace streamsan::virtual_gpu
