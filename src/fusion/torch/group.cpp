#include "fusion/torch/group.h"

#include "fusion/graph/op_table.h"
#include "fusion/kernels/device_library.h"
#include "fusion/runtime/kernel_cache.h"
#include "fusion/torch/eager.h"

namespace streamsan::fusion {
namespace {

using Inputs = c10::ArrayRef<c10::IValue>;

constexpr std::size_t kMaxPlans = 1024;
constexpr std::size_t kOpsNamed = 6;

bool is_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

}  // namespace

Group::Group(Graph graph)
    : graph_(std::move(graph)), is_subject_to_autocast_(is_subject_to_autocast(graph_)) {
  std::size_t named = 0;
  for (const Graph::Node& node : graph_.nodes()) {
    if (node.op != kListOp && find_op(node.op)->kind != OpRule::Kind::view && named++ < kOpsNamed)
      name_ += "_" + node.op;
  }
}

std::shared_ptr<const Group::ReadyPlan> Group::plan_for(const Signature& signature, Inputs inputs,
                                                        int device) {
  {
    const std::lock_guard lock(mutex_);
    const auto holds = [&](const auto& fixed) {
      return constant_of(inputs[fixed.first]) == fixed.second;
    };
    for (auto [known, end] = plans_.equal_range(signature); known != end; ++known) {
      if (std::ranges::all_of(known->second->fixed_inputs, holds)) return known->second;
    }
  }
  std::vector<Operand> operands;
  for (const c10::IValue& input : inputs) operands.push_back(operand_of(input));
  auto plan = std::make_shared<ReadyPlan>();
  try {
    const int architecture = architecture_of(device);
    static_cast<Plan&>(*plan) =
        make_plan(graph_, operands, dtype_of(c10::get_default_dtype_as_scalartype()), architecture);
    compile_kernels(*plan, architecture);
    for (const Plan::Kernel& kernel : plan->kernels)
      plan->loaded.push_back(kernel_for(kernel.code, architecture));
  } catch (const PassingDriverError&) {
    throw;
  } catch (const Unfusible& reason) {
    plan->failure = reason.what();
    // Any of the numbers may have been the reason.
    for (std::uint32_t i = 0; i < operands.size(); ++i) {
      if (operands[i].kind == Operand::Kind::constant)
        plan->fixed_inputs.emplace_back(i, operands[i].value);
    }
  }
  const std::lock_guard lock(mutex_);
  for (Plan::Kernel& kernel : plan->kernels) {
    const auto [code, is_new] = codes_.insert(std::move(kernel.code));
    if (is_new && is_on("STREAMSAN_FUSER_DUMP")) {
      std::fprintf(stderr, "/* streamsan fuses\n%s*/\n%s\n", graph_.text().c_str(),
                   with_device_library(*code).c_str());
    }
  }
  if (plans_.size() >= kMaxPlans) plans_.clear();
  ++plans_made_;
  return plans_.emplace(signature, std::move(plan))->second;
}

std::vector<at::Tensor> Group::run_fused(Inputs inputs, Spare spare) {
  Signature signature;
  const c10::DeviceIndex device = read_signature(inputs, signature);
  if (is_subject_to_autocast_ &&
      !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCUDA)) {
    throw Unfusible("autocast is on");
  }
  const std::shared_ptr<const ReadyPlan> plan = plan_for(signature, inputs, device);
  if (!plan->failure.empty()) throw Unfusible(plan->failure);
  std::vector<at::Tensor> outputs = launch_all(*plan, inputs, spare, device, name_);
  ++fused_calls_;
  launches_ += plan->kernels.size();
  return outputs;
}

std::vector<at::Tensor> Group::run(Inputs inputs, Spare spare) {
  TORCH_CHECK_TYPE(inputs.size() == graph_.input_count(), "streamsan: ", name_, " takes ",
                   graph_.input_count(), " inputs, not ", inputs.size());
  std::string reason;
  try {
    return run_fused(inputs, spare);
  } catch (const Unfusible& error) {
    reason = error.what();
  }
  TORCH_CHECK(!is_on("STREAMSAN_FUSER_DISABLE_FALLBACK"), "streamsan: ", name_,
              " cannot be fused, and STREAMSAN_FUSER_DISABLE_FALLBACK is set: ", reason);
  std::vector<at::Tensor> outputs = run_eagerly(graph_, inputs);
  note_fallback(reason);
  return outputs;
}

std::vector<at::Tensor> Group::run_in_compiled_graph(Inputs inputs, Spare spare) {
  const c10::impl::ExcludeDispatchKeyGuard no_modes(c10::python_ks);
  return run(inputs, spare);
}

void Group::note_fallback(const std::string& reason) {
  std::unique_lock lock(mutex_);
  const bool is_first = fallbacks_[reason]++ == 0;
  lock.unlock();
  if (!is_first) return;
  TORCH_WARN("streamsan: ", name_, " runs unfused: ", reason);
}

std::vector<std::string> Group::kernel_sources() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> sources;
  for (const std::string& code : codes_) sources.push_back(with_device_library(code));
  return sources;
}

void Group::count(Counters& counters) {
  const std::lock_guard lock(mutex_);
  ++counters.groups;
  counters.plans += plans_made_;
  counters.fused_calls += fused_calls_;
  counters.launches += launches_;
  for (const auto& [reason, count] : fallbacks_) {
    counters.fallbacks += count;
    counters.fallback_reasons[reason] += count;
  }
}

}  // namespace streamsan::fusion
