#include "virtual/redirection/late_call.h"

#include <ATen/record_function.h>

#include <set>

#include "capture/host_guard/raw_accesses.h"
#include "virtual/redirection/cpu_aliases.h"

namespace streamsan::virtual_gpu {
namespace {

using Stack = torch::jit::Stack;

Stack frozen(const Stack& values) {
  const at::DisableRecordFunctionGuard unobserved;
  Stack result;
  for (const c10::IValue& value : values) {
    result.push_back(map_tensors(value, [](const at::Tensor& tensor) {
      return tensor.is_cuda() ? cpu_alias_of(tensor) : tensor.clone();
    }));
    if (value.isDevice()) result.back() = c10::Device(c10::kCPU);
  }
  return result;
}

std::vector<at::Tensor> tensors_in(const Stack& values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

void run_into(const CpuCall& call, Stack stack, const Stack& results) {
  const DriverAccess kernel_may_use_pinned_memory;
  const c10::InferenceMode any_tensor_is_writable;
  call.run(stack);
  const at::DisableRecordFunctionGuard unobserved;
  const std::vector<at::Tensor> computed = tensors_in(stack);
  const std::vector<at::Tensor> targets = tensors_in(results);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].const_data_ptr() != computed.at(i).const_data_ptr())
      targets[i].copy_(computed[i]);
  }
}

}  // namespace

LateCall::LateCall(const CpuCall& call, const c10::OperatorHandle& op,
                   const c10::OperatorHandle& target)
    : call_(call),
      is_native_(target.schema().name().starts_with("aten::") ||
                 target.schema().name().starts_with("streamsan_native::")) {
  static const std::set<std::string> kWithoutIndices{"aten::copy_", "aten::fill_", "aten::zero_",
                                                     "aten::sum",   "aten::cat",   "aten::arange"};
  takes_any_values_ = op.hasTag(at::Tag::pointwise) || kWithoutIndices.contains(op.schema().name());
  for (std::size_t i = 0; i < op.schema().arguments().size(); ++i) {
    const c10::AliasInfo* alias = op.schema().arguments()[i].alias_info();
    // Batch norm's statistics are written without a mark.
    if ((alias != nullptr && alias->isWrite()) ||
        op.schema().arguments()[i].name().starts_with("running_")) {
      written_.push_back(i);
    }
  }
}

Touched LateCall::touched_by(const Stack& arguments, const Stack& results) const {
  Touched touched;
  const auto add_to = [](std::vector<Range>& ranges, const c10::IValue& value) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (tensor.is_cuda() && tensor.layout() == c10::kStrided) ranges.push_back(bytes_of(tensor));
    });
  };
  for (std::size_t i = 0; i < arguments.size(); ++i)
    add_to(std::ranges::count(written_, i) > 0 ? touched.written : touched.read, arguments[i]);
  for (const c10::IValue& result : results) add_to(touched.written, result);
  return touched;
}

// A kernel may trust an integer as an index, so it must not get a stale one.
bool LateCall::can_rehearse(StreamHandle stream, const Stack& arguments) const {
  if (!is_native_ || takes_any_values_) return is_native_;
  Touched indices;
  for (const at::Tensor& tensor : tensors_in(arguments)) {
    if (tensor.is_cuda() && c10::isIntegralType(tensor.scalar_type(), false))
      indices.read.push_back(bytes_of(tensor));
  }
  return wait_for_bytes(stream, indices, Patience::none);
}

bool LateCall::rehearse(Stack& on_host) const try {
  const at::DisableRecordFunctionGuard unobserved;
  Stack stack = on_host;
  std::vector<std::pair<at::Tensor, at::Tensor>> copies;  // each with its original
  for (const std::size_t i : written_) {
    stack[i] = map_tensors(stack[i], [&](const at::Tensor& tensor) {
      return copies.emplace_back(tensor.clone(), tensor).first;
    });
  }
  for (c10::IValue& value : stack) {
    if (value.isGenerator()) value = value.toGenerator().clone();
  }
  call_.run(stack);
  for (const auto& [copy, original] : copies) {
    if (copy.sizes() != original.sizes()) return false;
  }
  for (c10::IValue& result : stack) {
    if (!result.isTensor() && !result.isTensorList() && !result.isNone()) return false;
    result = map_tensors(result, [&](const at::Tensor& tensor) {
      const auto copy =
          std::ranges::find_if(copies, [&](auto& pair) { return pair.first.is_same(tensor); });
      return copy != copies.end() ? copy->second : tensor;
    });
  }
  on_host = std::move(stack);
  return true;
} catch (const std::exception&) {  // the true values decide whether the op fails
  return false;
}

std::optional<Stack> LateCall::wait_or_rehearse(StreamHandle stream, const Stack& arguments,
                                                Stack& on_host, bool may_defer) const {
  if (!has_pending_work()) return std::nullopt;
  const Touched touched = touched_by(arguments);
  if (wait_for_bytes(stream, touched, Patience::brief)) return std::nullopt;
  Stack seeded = on_host;
  if (may_defer && can_rehearse(stream, arguments) && rehearse(on_host)) return seeded;
  wait_for_bytes(stream, touched, Patience::endless);
  return std::nullopt;
}

void LateCall::defer(StreamHandle stream, const Stack& arguments, const Stack& on_host,
                     const Stack& results) const {
  Stack given = frozen(arguments);
  given.resize(on_host.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (on_host[i].isGenerator()) given[i] = on_host[i];
  }
  virtual_gpu::defer(
      stream, touched_by(arguments, results),
      [call = call_, given, targets = frozen(results)] { run_into(call, given, targets); });
}

GraphNode LateCall::graph_node(c10::Device device, const Stack& arguments,
                               const Stack& results) const {
  return [call = call_, device, is_native = is_native_, touched = touched_by(arguments, results),
          given = frozen(arguments), targets = frozen(results)](StreamHandle stream) {
    Stack seeded = given;
    call.seed(seeded, device, false);
    if (!is_native) wait_for_bytes(stream, touched, Patience::endless);
    run_or_defer(stream, touched, [=] { run_into(call, seeded, targets); });
  };
}

MeasuredNode LateCall::measured_node(c10::Device device, const Stack& arguments,
                                     const Stack& results, const IndexedBytes& indexed,
                                     std::shared_ptr<const std::vector<Access>> guesses) const {
  return [run = graph_node(device, arguments, results), touched = touched_by(arguments),
          given = frozen(arguments), indexed, guesses = std::move(guesses)](StreamHandle stream) {
    wait_for_bytes(stream, touched, Patience::endless);
    run(stream);
    std::vector<Access> accesses = *guesses;
    indexed.refine(given, accesses);
    return guesses->empty() ? std::nullopt : std::optional(std::move(accesses));
  };
}

}  // namespace streamsan::virtual_gpu
