#include "virtual/redirection/cpu_call.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/record_function.h>

#include <set>

#include "base/hash_map.h"
#include "virtual/redirection/cpu_aliases.h"

namespace streamsan::virtual_gpu {
namespace {

// On the CPU these keep a channels-last layout. Compiled graphs count on CUDA's strides.
bool is_contiguous_on_cuda(const c10::FunctionSchema& schema) {
  static const auto* const kOps = new std::set<std::string>{"aten::roll",
                                                            "aten::channel_shuffle",
                                                            "aten::reflection_pad2d",
                                                            "aten::reflection_pad2d_backward",
                                                            "aten::reflection_pad3d",
                                                            "aten::reflection_pad3d_backward",
                                                            "aten::replication_pad2d",
                                                            "aten::replication_pad2d_backward",
                                                            "aten::replication_pad3d",
                                                            "aten::replication_pad3d_backward"};
  return !schema.is_mutable() && kOps->contains(schema.name());
}

at::Generator host_generator(const c10::IValue& given, c10::Device device, bool capturing) {
  at::Generator generator =
      given.isGenerator() ? given.toGenerator() : at::globalContext().defaultGenerator(device);
  TORCH_CHECK(generator.device().is_cuda(),
              "Expected a 'cuda' device type for generator but found '", generator.device().type(),
              "'");
  if (capturing) return at::detail::createCPUGenerator();
  constexpr std::uint64_t kSmallestStep = 4;
  const std::lock_guard lock(generator.mutex());
  const std::uint64_t offset = generator.get_offset();
  generator.set_offset(offset + kSmallestStep);
  return at::detail::createCPUGenerator(mix(mix(1, generator.current_seed()), offset));
}

bool is_narrow(const at::Tensor& tensor) {
  return tensor.scalar_type() == c10::kHalf || tensor.scalar_type() == c10::kBFloat16;
}

std::optional<c10::ScalarType> narrow_type_in(const torch::jit::Stack& stack) {
  std::optional<c10::ScalarType> type;
  for (const c10::IValue& value : stack) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (is_narrow(tensor)) type = tensor.scalar_type();
    });
  }
  return type;
}

void call_in_float32(const c10::OperatorHandle& op, c10::ScalarType narrow,
                     torch::jit::Stack& stack) {
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // each with its wide copy
  for (std::size_t i = 0; i < stack.size(); ++i) {
    const c10::AliasInfo* alias = op.schema().arguments()[i].alias_info();
    stack[i] = map_tensors(stack[i], [&](const at::Tensor& tensor) {
      if (!is_narrow(tensor)) return tensor;
      at::Tensor wide = tensor.to(c10::kFloat);
      if (alias != nullptr && alias->isWrite()) written.emplace_back(tensor, wide);
      return wide;
    });
  }
  op.callBoxed(stack);
  for (const auto& [tensor, wide] : written) tensor.resize_(wide.sizes()).copy_(wide);
  for (c10::IValue& result : stack) {
    result = map_tensors(result, [&](const at::Tensor& tensor) {
      for (const auto& [given, wide] : written) {
        if (wide.is_same(tensor)) return given;
      }
      return tensor.scalar_type() == c10::kFloat ? tensor.to(narrow) : tensor;
    });
  }
}

void call_in_any_type(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const std::optional<c10::ScalarType> narrow = narrow_type_in(stack);
  if (!narrow) return op.callBoxed(stack);
  torch::jit::Stack arguments = stack;
  try {
    op.callBoxed(stack);
  } catch (const c10::NotImplementedError&) {
    call_in_float32(op, *narrow, arguments);
    stack = std::move(arguments);
  }
}

}  // namespace

CpuCall::CpuCall(const c10::OperatorHandle& target, bool is_random)
    : target_(target),
      is_random_(is_random),
      gives_contiguous_(is_contiguous_on_cuda(target.schema())),
      generator_argument_(target.schema().argumentIndexWithName("generator")) {}

void CpuCall::seed(torch::jit::Stack& stack, c10::Device device, bool capturing) const {
  if (is_random_ && generator_argument_) {
    // A stand-in takes a generator even if its op does not.
    stack.resize(target_.schema().arguments().size());
    c10::IValue& generator = stack[*generator_argument_];
    generator = host_generator(generator, device, capturing);
  }
}

void CpuCall::run(torch::jit::Stack& stack) const {
  const at::DisableRecordFunctionGuard unobserved;
  const c10::impl::ExcludeDispatchKeyGuard plain(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  call_in_any_type(target_, stack);
  if (gives_contiguous_) stack.back() = stack.back().toTensor().contiguous();
}

}  // namespace streamsan::virtual_gpu
