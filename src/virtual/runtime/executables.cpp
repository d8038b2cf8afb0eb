// A graph as it is launched. Its nodes run one after another, in an order that its edges allow.

#include <mutex>

#include "base/hash_map.h"
#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/gaps.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/captures.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/graph_model.h"

namespace streamsan::virtual_gpu {
namespace {

using Places = std::vector<std::uint32_t>;

// Whether a step is in the body that a conditional node has chosen.
struct Branch {
  std::size_t choice;  // the step that has read the condition
  std::uint32_t body;
};

struct Step {
  cudaGraphNode_t origin = nullptr;
  NodeAction action;
  driver::Work name;  // its first work, by which the analysis knows the node
  std::optional<Branch> branch;
  const std::uint32_t* condition = nullptr;
  bool is_switch = false;
  bool is_enabled = true;
  std::optional<std::uint32_t> chosen;  // in this launch
  std::optional<std::vector<Access>> accesses;
};

// Child graphs and bodies stand in their nodes' places. There is a step for each placed node.
struct Layout {
  // Returns the place of a node that follows them all, or nothing if the edges make a circle.
  std::optional<std::uint32_t> add(CUgraph_st& graph, const Places& after,
                                   std::optional<Branch> branch) {
    conditions.insert(conditions.end(), graph.conditions.begin(), graph.conditions.end());
    retained.insert(retained.end(), graph.retained.begin(), graph.retained.end());
    HashMap<cudaGraphNode_t, std::uint32_t> ends;
    Places all = after;
    for (std::size_t before = SIZE_MAX; ends.size() < graph.nodes.size();) {
      if (std::exchange(before, ends.size()) == ends.size()) return std::nullopt;
      for (CUgraphNode_st& node : graph.nodes) {
        const auto has_end = [&](cudaGraphNode_t other) { return ends.count(other) > 0; };
        if (has_end(&node) || !std::ranges::all_of(node.after, has_end)) continue;
        Places earlier = after;
        for (cudaGraphNode_t other : node.after) earlier.push_back(ends[other]);
        const std::optional<std::uint32_t> end = add(node, std::move(earlier), branch);
        if (!end) return std::nullopt;
        all.push_back(ends[&node] = *end);
      }
    }
    return place({}, std::move(all));
  }

  std::optional<std::uint32_t> add(CUgraphNode_st& node, Places after,
                                   std::optional<Branch> branch) {
    const std::uint32_t own =
        place({&node, node.action, node.action.work, branch, node.condition, node.is_switch},
              std::move(after));
    std::optional<std::uint32_t> end = own;
    // Any of a node's bodies may run, but never two at once.
    for (std::uint32_t body = 0; body < node.bodies.size() && end; ++body)
      end = add(*node.bodies[body], {*end}, node.condition != nullptr ? Branch{own, body} : branch);
    return end;
  }

  std::uint32_t place(Step step, Places after) {
    placed.push_back({id_of(step.name), std::move(after)});
    steps.push_back(std::move(step));
    return steps.size() - 1;
  }

  std::vector<Step> steps;
  std::vector<PlacedNode> placed;
  std::vector<Condition> conditions;
  std::vector<std::shared_ptr<void>> retained;
  GraphCount count;
};

bool are_equal(const std::vector<Access>& first, const std::vector<Access>& second) {
  return std::ranges::equal(first, second, [](const Access& a, const Access& b) {
    return a.mode == b.mode && a.extent == b.extent && a.footprint == b.footprint;
  });
}

struct Executable {
  std::mutex mutex;
  Layout layout;
};

Executable& executable_of(cudaGraphExec_t handle) { return *reinterpret_cast<Executable*>(handle); }

cudaError_t lay_out(cudaGraphExec_t handle, CUgraph_st& graph) {
  Layout layout;
  if (!layout.add(graph, {}, std::nullopt)) return fail(cudaErrorInvalidValue);
  graph.is_one_capture ? driver::graph_copied(handle_of(handle), handle_of(&graph))
                       : driver::graph_built(handle_of(handle), std::move(layout.placed));
  const std::lock_guard lock(executable_of(handle).mutex);
  executable_of(handle).layout = std::move(layout);
  return cudaSuccess;
}

template <class Change>
cudaError_t change_step(cudaGraphExec_t handle, cudaGraphNode_t node, Change&& change) {
  Executable& executable = executable_of(handle);
  const std::lock_guard lock(executable.mutex);
  const auto step = std::ranges::find(executable.layout.steps, node, &Step::origin);
  if (node == nullptr || step == executable.layout.steps.end()) return fail(cudaErrorInvalidValue);
  change(*step);
  step->accesses.reset();
  driver::node_replaced(handle_of(handle), id_of(step->name),
                        step->is_enabled ? id_of(step->action.work) : NodeId{});
  return cudaSuccess;
}

// It is reported once its measured nodes have run, since what they touch is known only then. But a
// launch that waits for other ranks must be known to the checking of their collectives.
class Replay {
 public:
  Replay(cudaGraphExec_t handle, StreamHandle stream)
      : handle_(handle_of(handle)), stream_(stream) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() { report(); }

  void run(Layout& layout) {
    for (const Condition& condition : layout.conditions)
      *condition.value = condition.initial.value_or(*condition.value);
    if (std::ranges::none_of(layout.steps,
                             [](const Step& step) { return step.action.measure != nullptr; }))
      report();
    for (Step& step : layout.steps) {
      step.chosen.reset();
      if (!step.is_enabled ||
          (step.branch && layout.steps[step.branch->choice].chosen != step.branch->body))
        continue;
      if (!is_reported_ && has_pending_work() && !wait_for(pending_on(stream_), Patience::brief))
        report();
      run(step);
    }
  }

 private:
  void run(Step& step) {
    if (step.condition != nullptr) {
      wait_for_stream(stream_);
      step.chosen = step.is_switch ? *step.condition : *step.condition == 0 ? 1 : 0;
    } else if (step.action.run) {
      const DriverAccess access;
      step.action.run(stream_);
    } else if (step.action.measure) {
      std::optional<std::vector<Access>> accesses = step.action.measure(stream_);
      if (!accesses || (step.accesses && are_equal(*accesses, *step.accesses))) return;
      driver::node_measured(handle_, id_of(step.name), *accesses);
      if (is_reported_ && step.accesses) note_gap(Gap::changed_graph);
      step.accesses = std::move(accesses);
    }
  }

  void report() {
    if (!std::exchange(is_reported_, true)) driver::graph_launched(handle_, stream_);
  }

  Handle handle_;
  StreamHandle stream_;
  bool is_reported_ = false;
};

}  // namespace

cudaError_t change_node(cudaGraphExec_t executable, cudaGraphNode_t node, const StreamCall& call) {
  NodeAction action;
  if (const cudaError_t error = capture_action(call, cudaGraphNodeTypeKernel, action)) return error;
  return change_step(executable, node, [&](Step& step) { step.action = std::move(action); });
}

extern "C" {

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long) {
  *pGraphExec = reinterpret_cast<cudaGraphExec_t>(new Executable);
  const cudaError_t result = lay_out(*pGraphExec, *graph);
  if (result != cudaSuccess) cudaGraphExecDestroy(std::exchange(*pGraphExec, nullptr));
  return result;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(pGraphExec, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t hGraphExec, cudaGraph_t hGraph,
                                cudaGraphExecUpdateResultInfo* resultInfo) {
  Layout other;
  other.add(*hGraph, {}, std::nullopt);
  const bool fits = other.steps.size() == executable_of(hGraphExec).layout.steps.size();
  *resultInfo = {fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged};
  return fits ? lay_out(hGraphExec, *hGraph) : fail(cudaErrorGraphExecUpdateFailure);
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                    unsigned isEnabled) {
  return change_step(hGraphExec, hNode, [&](Step& step) { step.is_enabled = isEnabled != 0; });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t) { return cudaSuccess; }

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) try {
  if (const cudaError_t error = forbid_in_capture(handle_of(stream))) return error;
  Executable& executable = executable_of(graphExec);
  const std::lock_guard lock(executable.mutex);
  Replay(graphExec, on_current_device(stream)).run(executable.layout);
  return cudaSuccess;
} catch (const NodeFailure& failure) {
  return failure.error;
} catch (const std::exception& error) {
  return fail(cudaErrorLaunchFailure, error.what());
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  driver::graph_destroyed(handle_of(graphExec));
  delete &executable_of(graphExec);
  return cudaSuccess;
}
}

}  // namespace streamsan::virtual_gpu
