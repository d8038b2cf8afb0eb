#include "fusion/kernels/plan.h"

#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/codegen.h"
#include "fusion/kernels/loop_order.h"
#include "fusion/kernels/partial_reductions.h"
#include "fusion/kernels/schedule.h"

namespace streamsan::fusion {
namespace {

constexpr int kFirstWithClusters = 90;

// The first blocks of unused places are beyond any grid.
Plan::Kernel batch_of(std::span<const Plan::Kernel> members, std::string code) {
  Plan::Kernel batch{
      std::move(code), {0, members[0].launch.threads}, {kBatchPlaces, {.value = UINT32_MAX}}};
  for (const Plan::Kernel& member : members) {
    batch.arguments[&member - members.data()].value = batch.launch.blocks;
    batch.launch.blocks += member.launch.blocks;
    batch.arguments.insert(batch.arguments.end(), member.arguments.begin(), member.arguments.end());
    batch.footprints.insert(batch.footprints.end(), member.footprints.begin(),
                            member.footprints.end());
  }
  batch.arguments.resize(kBatchPlaces * (1 + members[0].arguments.size()));
  return batch;
}

class Planner {
 public:
  Planner(const Program& program, std::size_t inputs, int architecture)
      : program_(program), inputs_(inputs), has_clusters_(architecture >= kFirstWithClusters) {}

  Plan plan() && {
    plan_.draws = program_.draws;
    for (const StepId output : program_.outputs) {
      const Step& step = program_.steps[output];
      Plan::Output& result =
          plan_.outputs.emplace_back(Plan::Output{slot_of(program_.base_of(output))});
      if (step.kind == Step::Kind::view)
        result.view = {step.type.sizes, step.type.strides, step.offset};
    }
    std::vector<Wave> waves = schedule(program_);
    for (const Wave& wave : waves) {
      for (const KernelBody& body : wave) {
        for (const Node& node : body.nodes)
          loads_[node.source] += node.kind == Node::Kind::load ? 1 : 0;
      }
    }
    for (Wave& wave : waves) add_wave(wave);
    find_last_uses();
    return std::move(plan_);
  }

 private:
  Plan::Slot slot_of(StepId id) {
    const Step& step = program_.steps[id];
    if (step.kind == Step::Kind::load) return step.input;
    const auto [entry, is_new] = slots_.try_emplace(id, inputs_ + plan_.allocations.size());
    if (is_new) plan_.allocations.push_back({step.type});
    return entry->second;
  }

  [[nodiscard]] bool is_output(Plan::Slot slot) const {
    return std::ranges::count(plan_.outputs, slot, &Plan::Output::slot) > 0;
  }

  // Pointwise kernels with the same code share a launch.
  void add_wave(Wave& wave) {
    constexpr unsigned kMostBlocksInBatch = INT32_MAX / kBatchPlaces;
    std::map<std::string, std::pair<KernelSource, std::vector<Plan::Kernel>>> alike;
    for (KernelBody& body : wave) {
      const Geometry geometry = lay_out(body, has_clusters_);
      const KernelSource source = generate(program_, body, geometry);
      Plan::Kernel kernel = kernel_of(body, source, geometry.launch);
      find_reusable_inputs(body, geometry.layout);
      if (body.has_rows || kBatchPlaces * (1 + kernel.arguments.size()) > kMostArguments ||
          kernel.launch.blocks > kMostBlocksInBatch) {
        plan_.kernels.push_back(std::move(kernel));
        continue;
      }
      auto& [shared, members] = alike[kernel.code];
      shared = source;
      members.push_back(std::move(kernel));
    }
    for (const auto& [source, members] : std::views::values(alike)) {
      for (std::span rest(members); !rest.empty();) {
        const auto some = rest.first(std::min(rest.size(), kBatchPlaces));
        plan_.kernels.push_back(some.size() == 1 ? some[0] : batch_of(some, source.code(true)));
        rest = rest.subspan(some.size());
      }
    }
  }

  Plan::Kernel kernel_of(const KernelBody& body, const KernelSource& source,
                         const LaunchShape& launch) {
    using Kind = KernelArgument::Kind;
    if (source.text.parameters().size() > kMostArguments)
      throw Unfusible("the kernel has too many arguments");
    Plan::Kernel kernel{source.code(), launch};
    for (const KernelText::Parameter& parameter : source.text.parameters()) {
      auto& [kind, value] = kernel.arguments.emplace_back(parameter.argument);
      if (kind == Kind::read || kind == Kind::written) value = slot_of(value);
      if (kind != Kind::scalar) continue;
      const Step& step = program_.steps[std::exchange(value, plan_.scalars.size())];
      plan_.scalars.emplace_back(step.scalar, step.type.dtype);
    }
    for (const Node& node : body.nodes) {
      if (!node.accesses_memory()) continue;
      View view{.offset = node.index.constant};
      for (const auto& [term, factor] : node.index.terms) {
        view.sizes.push_back(body.nodes[term].extent);
        view.strides.push_back(factor);
      }
      kernel.footprints.push_back({slot_of(node.source), node.kind == Node::Kind::store,
                                   std::move(view), body.is_looked_up(node.index)});
    }
    return kernel;
  }

  // A thread may overwrite the elements that it alone reads, if it has read them before.
  void find_reusable_inputs(const KernelBody& body, const LayoutClass& layout) {
    // A vector past the end reads the first again, and could take what it finds there for an index.
    const auto is_looked_up = [&](const Node& node) { return body.is_looked_up(node.index); };
    if (layout.streams_rows || std::ranges::any_of(body.nodes, is_looked_up)) return;
    const Vectorization vectorization(body, layout.vector);
    const auto is_plain = [&](const Node& node, Node::Kind kind) {
      return node.kind == kind && is_streamed(body, node) &&
             vectorization.reach(node) == Reach::vector;
    };
    for (const Node& store : body.nodes) {
      if (!is_plain(store, Node::Kind::store)) continue;
      for (const Node& load : body.nodes) {
        if (!is_plain(load, Node::Kind::load) || load.index != store.index ||
            bytes_of(load.dtype) != bytes_of(store.dtype) || loads_[load.source] > 1)
          continue;
        const Plan::Slot input = slot_of(load.source);
        if (input < inputs_ && !is_output(input))
          plan_.allocations[slot_of(store.source) - inputs_].reusable.push_back(input);
      }
    }
  }

  void find_last_uses() {
    std::set<Plan::Slot> seen;
    for (Plan::Kernel& kernel : std::views::reverse(plan_.kernels)) {
      for (const Plan::Footprint& footprint : kernel.footprints) {
        if (footprint.slot >= inputs_ && !is_output(footprint.slot) &&
            seen.insert(footprint.slot).second)
          kernel.last_uses.push_back(footprint.slot);
      }
    }
  }

  const Program& program_;
  std::size_t inputs_;
  bool has_clusters_;
  Plan plan_;
  std::map<StepId, Plan::Slot> slots_;
  std::map<StepId, std::size_t> loads_;  // how many of each tensor, in all kernels
};

}  // namespace

Plan make_plan(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype,
               int architecture) {
  Program program = lower(graph, inputs, default_dtype);
  split_reductions(program);
  Plan plan = Planner(program, inputs.size(), architecture).plan();
  for (const std::uint32_t input : program.fixed_inputs)
    plan.fixed_inputs.emplace_back(input, inputs[input].value);
  return plan;
}

}  // namespace streamsan::fusion
