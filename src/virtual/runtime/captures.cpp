#include "virtual/runtime/captures.h"

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "base/immortal.h"
#include "capture/host_guard/raw_accesses.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/graph_model.h"

namespace streamsan::virtual_gpu {
namespace {

using Nodes = std::vector<cudaGraphNode_t>;

struct Capture {
  Handle origin = 0;
  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
  bool adds_to_graph = false;  // one that was there before
  bool ruined = false;
  std::map<Handle, Nodes> ends;  // what comes next on a stream or after an event follows these
  // A node is reported after it is added, and so gets its name when the next one comes.
  std::map<Handle, std::pair<cudaGraphNode_t, StreamHandle>> unnamed;
  std::vector<std::pair<Range, std::string>> old_bytes;
  std::set<std::pair<Address, Address>> saved;
};

struct Captures {
  std::mutex mutex;
  std::map<Handle, std::shared_ptr<Capture>> by_stream;
  std::map<Handle, std::shared_ptr<Capture>> by_event;
  unsigned long long begun = 0;
};

Captures& captures() { return immortal<Captures>(); }

std::atomic<int> open_captures{0};

// Returns whether the stream is being captured.
template <class Action>
bool with_capture(Handle stream, Action&& action) {
  if (open_captures == 0) return false;
  const std::lock_guard lock(captures().mutex);
  const auto found = captures().by_stream.find(stream);
  if (found == captures().by_stream.end()) return false;
  action(*found->second);
  return true;
}

std::shared_ptr<Capture> take_capture(Handle origin) {
  Captures& all = captures();
  const std::lock_guard lock(all.mutex);
  const auto found = all.by_stream.find(origin);
  if (found == all.by_stream.end() || found->second->origin != origin) return nullptr;
  std::shared_ptr<Capture> capture = found->second;
  const auto is_member = [&](const auto& entry) { return entry.second == capture; };
  std::erase_if(all.by_stream, is_member);
  std::erase_if(all.by_event, is_member);
  --open_captures;
  return capture;
}

void name_node(const std::pair<cudaGraphNode_t, StreamHandle>& unnamed) {
  if (unnamed.first != nullptr) unnamed.first->action.work = driver::name_work(unnamed.second);
}

void add_captured_node(Handle stream, NodeAction action) {
  std::pair<cudaGraphNode_t, StreamHandle> last;
  with_capture(stream, [&](Capture& capture) {
    Nodes& ends = capture.ends[stream];
    cudaGraphNode_t node =
        &capture.graph->nodes.emplace_back(CUgraphNode_st{capture.graph, std::move(action), ends});
    ends = {node};
    last = std::exchange(capture.unnamed[stream],
                         {node, {stream, static_cast<DeviceIndex>(current_device())}});
  });
  name_node(last);
}

cudaError_t begin_capture(cudaStream_t stream, cudaGraph_t graph, Dependencies after) {
  const Handle origin = handle_of(stream);
  if (origin <= kLegacyStream || is_capturing(origin))
    return fail(cudaErrorStreamCaptureUnsupported);
  // Captured work runs at once and is undone at the end, which pending work must not see.
  wait_for(pending_on_device(current_device()), Patience::endless);
  driver::capture_began(on_current_device(stream));
  const std::lock_guard lock(captures().mutex);
  Capture capture{origin, ++captures().begun, graph != nullptr ? graph : new CUgraph_st,
                  graph != nullptr};
  capture.graph->is_one_capture = graph == nullptr;
  capture.ends[origin].assign(after.begin(), after.end());
  captures().by_stream[origin] = std::make_shared<Capture>(std::move(capture));
  ++open_captures;
  return cudaSuccess;
}

}  // namespace

bool is_capturing(Handle stream) {
  return with_capture(stream, [](Capture&) {});
}

void save_for_undo(Handle stream, Range range) {
  with_capture(stream, [&](Capture& capture) {
    if (range.empty() || !capture.saved.emplace(range.begin, range.end).second) return;
    const DriverAccess access(range);
    capture.old_bytes.emplace_back(
        range, std::string(reinterpret_cast<const char*>(range.begin), range.size()));
  });
}

void add_graph_node(Handle stream, GraphNode node) {
  add_captured_node(stream, {.run = std::move(node)});
}

void add_graph_node(Handle stream, cudaGraphNodeType type, GraphNode node) {
  add_captured_node(stream, {type, std::move(node)});
}

void add_measured_node(Handle stream, MeasuredNode node) {
  add_captured_node(stream, {.measure = std::move(node)});
}

void enqueue(StreamHandle stream, cudaGraphNodeType type, Range written, const GraphNode& work) {
  if (is_capturing(stream.handle)) {
    save_for_undo(stream.handle, written);
    add_graph_node(stream.handle, type, work);
  }
  work(stream);
}

void note_record(Handle event, Handle stream, bool is_external) {
  if (open_captures == 0) return;
  Captures& all = captures();
  const std::lock_guard lock(all.mutex);
  all.by_event.erase(event);
  if (is_external || !all.by_stream.contains(stream)) return;
  Capture& capture = *(all.by_event[event] = all.by_stream[stream]);
  capture.ends[event] = capture.ends[stream];
}

void note_wait(Handle event, Handle stream) {
  if (open_captures == 0) return;
  Captures& all = captures();
  const std::lock_guard lock(all.mutex);
  if (!all.by_event.contains(event)) return;
  Capture& capture = *all.by_stream.emplace(stream, all.by_event[event]).first->second;
  Nodes& ends = capture.ends[stream];
  for (cudaGraphNode_t node : capture.ends[event]) {
    if (std::ranges::count(ends, node) == 0) ends.push_back(node);
  }
}

cudaError_t forbid_in_capture(Handle stream) {
  const bool capturing = with_capture(stream, [](Capture& capture) { capture.ruined = true; });
  return capturing ? fail(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

cudaError_t forbid_in_any_capture() {
  if (open_captures == 0) return cudaSuccess;
  const std::lock_guard lock(captures().mutex);
  for (const auto& [stream, capture] : captures().by_stream) capture->ruined = true;
  return fail(cudaErrorStreamCaptureUnsupported);
}

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return begin_capture(stream, nullptr, {});
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData*, size_t numDependencies,
                                          cudaStreamCaptureMode) {
  return begin_capture(stream, graph, {dependencies, numDependencies});
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                STREAMSAN_SINCE_13(const cudaGraphEdgeData*)
                                                    size_t numDependencies,
                                                unsigned flags) {
  const bool capturing = with_capture(handle_of(stream), [&](Capture& capture) {
    Nodes& ends = capture.ends[handle_of(stream)];
    if ((flags & cudaStreamSetCaptureDependencies) != 0) ends.clear();
    ends.insert(ends.end(), dependencies, dependencies + numDependencies);
    capture.graph->is_one_capture = false;
  });
  if (!capturing) return fail(cudaErrorIllegalState);
  driver::capture_rewired(on_current_device(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const std::shared_ptr<Capture> capture = take_capture(handle_of(stream));
  if (!capture) return fail(cudaErrorInvalidValue);
  for (auto saved = capture->old_bytes.rbegin(); saved != capture->old_bytes.rend(); ++saved) {
    const auto& [range, bytes] = *saved;
    const DriverAccess access(range);
    std::memcpy(reinterpret_cast<void*>(range.begin), bytes.data(), bytes.size());
  }
  for (const auto& [member, unnamed] : capture->unnamed) name_node(unnamed);
  cudaGraph_t graph = capture->ruined ? nullptr : capture->graph;
  driver::capture_ended(on_current_device(stream), handle_of(graph));
  if (pGraph != nullptr) *pGraph = graph;
  if (!capture->ruined) return cudaSuccess;
  if (!capture->adds_to_graph) delete capture->graph;
  return fail(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     cudaStreamCaptureStatus* captureStatus_out,
                                     unsigned long long* id_out, cudaGraph_t* graph_out,
                                     const cudaGraphNode_t** dependencies_out,
                                     STREAMSAN_SINCE_13(const cudaGraphEdgeData** edgeData_out)
                                         size_t* numDependencies_out) {
  *captureStatus_out = cudaStreamCaptureStatusNone;
  Dependencies ends;
  with_capture(handle_of(stream), [&](Capture& capture) {
    *captureStatus_out = cudaStreamCaptureStatusActive;
    if (id_out != nullptr) *id_out = capture.id;
    if (graph_out != nullptr) *graph_out = capture.graph;
    ends = capture.ends[handle_of(stream)];
  });
  if (dependencies_out != nullptr) *dependencies_out = ends.data();
#if CUDART_VERSION >= 13000
  if (edgeData_out != nullptr) *edgeData_out = nullptr;
#endif
  if (numDependencies_out != nullptr) *numDependencies_out = ends.size();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  *pCaptureStatus =
      is_capturing(handle_of(stream)) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(*mode, current);
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
