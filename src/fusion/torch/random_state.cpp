#include "fusion/torch/random_state.h"

#include <ATen/Context.h>
#include <ATen/cuda/PhiloxCudaState.h>
#include <torch/version.h>

#include "fusion/runtime/driver.h"
#include "fusion/runtime/library.h"

namespace streamsan::fusion {
namespace {

constexpr std::int64_t kEagerBlock = 256;
// Up to this version, eager reserves numbers in fours even where a thread takes eight at once.
constexpr bool kReservesInFours = TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR <= 11;

at::PhiloxCudaState philox_state(c10::GeneratorImpl& generator, std::uint64_t increment) {
  // The adapter is not linked to this library.
  static auto* const kMethod = symbol_of<at::PhiloxCudaState(c10::GeneratorImpl*, std::uint64_t)>(
      dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD),
      "_ZN2at17CUDAGeneratorImpl17philox_cuda_stateEm", "libtorch_cuda.so");
  const std::lock_guard lock(generator.mutex_);
  return kMethod(&generator, increment);
}

}  // namespace

RandomState reserve(const Draw& draw, c10::DeviceIndex device) {
  if (draw.count == 0) return {};
  const std::int64_t threads =
      std::min(divided_up(draw.count, kEagerBlock), resident_blocks(device, kEagerBlock)) *
      kEagerBlock;
  const std::int64_t at_once = kReservesInFours ? 4 : draw.at_once;
  const at::Generator& generator = at::globalContext().defaultGenerator({c10::kCUDA, device});
  const at::PhiloxCudaState state = philox_state(
      *generator.unsafeGetGeneratorImpl(), divided_up(draw.count, threads * at_once) * at_once);
  return {state.seed_.val, state.offset_.val,
          state.captured_ ? state.offset_intragraph_ : UINT64_MAX,
          static_cast<std::uint64_t>(threads)};
}

}  // namespace streamsan::fusion
