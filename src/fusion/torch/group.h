#pragma once

#include <map>
#include <mutex>
#include <set>

#include "fusion/torch/launches.h"
#include "fusion/torch/operands.h"
#include "streamsan/fusion.h"

namespace streamsan::fusion {

// A registered graph, with a plan for each set of input types that it was called with. A call that
// has a plan costs one lookup, the outputs' allocation and the launch.
class Group {
 public:
  // For each input, whether it may be overwritten if nothing else owns it.
  using Spare = c10::ArrayRef<char>;

  explicit Group(Graph graph);

  std::vector<at::Tensor> run(c10::ArrayRef<c10::IValue> inputs, Spare spare = {});
  // As with any back end, a dispatch mode does not see inside a compiled graph's kernels.
  std::vector<at::Tensor> run_in_compiled_graph(c10::ArrayRef<c10::IValue> inputs,
                                                Spare spare = {});

  [[nodiscard]] const Graph& graph() const { return graph_; }
  std::vector<std::string> kernel_sources();
  // Adds its own.
  void count(Counters& counters);

 private:
  struct ReadyPlan : LoadedPlan {
    std::string failure;
  };

  std::vector<at::Tensor> run_fused(c10::ArrayRef<c10::IValue> inputs, Spare spare);
  std::shared_ptr<const ReadyPlan> plan_for(const Signature& signature,
                                            c10::ArrayRef<c10::IValue> inputs, int device);
  void note_fallback(const std::string& reason);

  const Graph graph_;
  const bool is_subject_to_autocast_;
  std::string name_ = "fused";
  std::atomic<std::uint64_t> fused_calls_{0};
  std::atomic<std::uint64_t> launches_{0};
  std::mutex mutex_;  // for the rest; never held while compiling or launching
  std::multimap<Signature, std::shared_ptr<const ReadyPlan>> plans_;
  std::uint64_t plans_made_ = 0;
  std::set<std::string> codes_;
  std::map<std::string, std::uint64_t> fallbacks_;
};

}  // namespace streamsan::fusion
