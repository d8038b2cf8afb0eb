#include "virtual/redirection/cpu_call.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/record_function.h>

#include "core/hash_map.h"

namespace streamsan::virtual_gpu {
namespace {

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

}  // namespace

CpuCall::CpuCall(const c10::OperatorHandle& target, bool is_random)
    : target_(target),
      is_random_(is_random),
      generator_argument_(target.schema().argumentIndexWithName("generator")) {}

void CpuCall::run(torch::jit::Stack& stack, c10::Device device, bool capturing) const {
  if (is_random_ && generator_argument_) {
    // A stand-in takes a generator even if its op does not.
    stack.resize(target_.schema().arguments().size());
    c10::IValue& generator = stack[*generator_argument_];
    generator = host_generator(generator, device, capturing);
  }
  const at::DisableRecordFunctionGuard unobserved;
  const c10::impl::ExcludeDispatchKeyGuard plain(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  target_.callBoxed(stack);
}

}  // namespace streamsan::virtual_gpu
