#include "virtual/runtime/graphs.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>

#include "base/immortal.h"
#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_graphs.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"

struct CUgraph_st {  // NOLINT(readability-identifier-naming)
  std::vector<streamsan::virtual_gpu::GraphNode> nodes;
  std::vector<std::shared_ptr<void>> retained;
};
struct CUuserObject_st {  // NOLINT(readability-identifier-naming)
  void* data;
  cudaHostFn_t destroy;
  std::atomic<unsigned> references;
};
struct CUgraphExec_st : CUgraph_st {};  // NOLINT(readability-identifier-naming)

namespace streamsan::virtual_gpu {
namespace {

struct Capture {
  Handle origin = 0;
  unsigned long long id = 0;
  bool ruined = false;
  std::unique_ptr<CUgraph_st> graph = std::make_unique<CUgraph_st>();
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
std::atomic<int> live_graphs{0};

// Gives whether the stream is being captured.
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
  with_capture(stream, [&](Capture& capture) { capture.graph->nodes.push_back(std::move(node)); });
}

void enqueue(StreamHandle stream, Range written, const GraphNode& work) {
  if (is_capturing(stream.handle)) {
    save_for_undo(stream.handle, written);
    add_graph_node(stream.handle, work);
  }
  work(stream);
}

void note_record(Handle event, Handle stream, bool is_external) {
  if (open_captures == 0) return;
  Captures& all = captures();
  const std::lock_guard lock(all.mutex);
  all.by_event.erase(event);
  if (!is_external && all.by_stream.contains(stream)) all.by_event[event] = all.by_stream[stream];
}

void note_wait(Handle event, Handle stream) {
  if (open_captures == 0) return;
  Captures& all = captures();
  const std::lock_guard lock(all.mutex);
  if (all.by_event.contains(event)) all.by_stream.emplace(stream, all.by_event[event]);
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

bool graphs_exist() { return live_graphs + open_captures > 0; }

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  const Handle origin = handle_of(stream);
  if (origin <= kLegacyStream || is_capturing(origin))
    return fail(cudaErrorStreamCaptureUnsupported);
  // Captured work runs at once and is undone at the end, which pending work must not see.
  wait_for(pending_on_device(current_device()), Patience::endless);
  driver::capture_began(on_current_device(stream));
  const std::lock_guard lock(captures().mutex);
  captures().by_stream[origin] = std::make_shared<Capture>(Capture{origin, ++captures().begun});
  ++open_captures;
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
  *pGraph = capture->ruined ? nullptr : capture->graph.release();
  driver::capture_ended(on_current_device(stream), handle_of(*pGraph));
  if (capture->ruined) return fail(cudaErrorStreamCaptureInvalidated);
  ++live_graphs;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     cudaStreamCaptureStatus* captureStatus_out,
                                     unsigned long long* id_out, cudaGraph_t* graph_out,
                                     const cudaGraphNode_t** dependencies_out,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** edgeData_out,
#endif
                                     size_t* numDependencies_out) {
  *captureStatus_out = cudaStreamCaptureStatusNone;
  with_capture(handle_of(stream), [&](Capture& capture) {
    *captureStatus_out = cudaStreamCaptureStatusActive;
    if (id_out != nullptr) *id_out = capture.id;
    if (graph_out != nullptr) *graph_out = capture.graph.get();
  });
  if (dependencies_out != nullptr) *dependencies_out = nullptr;
#if CUDART_VERSION >= 13000
  if (edgeData_out != nullptr) *edgeData_out = nullptr;
#endif
  if (numDependencies_out != nullptr) *numDependencies_out = 0;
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

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* numNodes) {
  if (nodes != nullptr) return refuse("code that reads a graph's nodes");
  *numNodes = graph->nodes.size();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long) {
  *pGraphExec = new CUgraphExec_st{*graph};
  ++live_graphs;
  driver::graph_copied(handle_of(*pGraphExec), handle_of(graph));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(pGraphExec, graph, flags);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object_out, void* ptr, cudaHostFn_t destroy,
                                 unsigned initialRefcount, unsigned) {
  *object_out = new CUuserObject_st{ptr, destroy, initialRefcount};
  return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  if (object->references.fetch_sub(count) > count) return cudaSuccess;
  object->destroy(object->data);
  delete object;
  return cudaSuccess;
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
  if ((flags & cudaGraphUserObjectMove) == 0) object->references += count;
  graph->retained.emplace_back(
      object, [count](cudaUserObject_t own) { cudaUserObjectRelease(own, count); });
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  if (const cudaError_t error = forbid_in_capture(handle_of(stream))) return error;
  driver::graph_launched(handle_of(graphExec), on_current_device(stream));
  try {
    const DriverAccess access;
    for (const auto& node : graphExec->nodes) node(on_current_device(stream));
  } catch (const std::exception& error) {
    return fail(cudaErrorLaunchFailure, error.what());
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  driver::graph_destroyed(handle_of(graph));
  --live_graphs;
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  driver::graph_destroyed(handle_of(graphExec));
  --live_graphs;
  delete graphExec;
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
