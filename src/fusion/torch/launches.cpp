#include "fusion/torch/launches.h"

#include <ATen/EmptyTensor.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/scalars.h"
#include "fusion/torch/operands.h"
#include "fusion/torch/random_state.h"
#include "streamsan/streamsan.h"

namespace streamsan::fusion {
namespace {

// A tensor is allocated for the first kernel that needs it, and freed after the last.
class Tensors {
 public:
  Tensors(const Plan& plan, c10::ArrayRef<c10::IValue> inputs, c10::ArrayRef<char> spare)
      : plan_(plan), inputs_(inputs), spare_(spare), made_(plan.allocations.size()) {}

  const at::Tensor& operator[](Plan::Slot slot) {
    if (slot < inputs_.size()) return inputs_[slot].toTensor();
    at::Tensor& tensor = made_[slot - inputs_.size()];
    if (!tensor.defined()) tensor = make(plan_.allocations[slot - inputs_.size()]);
    return tensor;
  }

  void release(Plan::Slot slot) { made_[slot - inputs_.size()].reset(); }
  [[nodiscard]] bool reuses_inputs() const { return reuses_inputs_; }

 private:
  at::Tensor make(const Plan::Allocation& allocation) {
    const auto& [dtype, sizes, strides] = allocation.type;
    const auto type = static_cast<c10::ScalarType>(dtype);
    for (const Plan::Slot slot : allocation.reusable) {
      if (slot >= spare_.size() || spare_[slot] == 0) continue;
      const at::Tensor& input = inputs_[slot].toTensor();
      if (input.use_count() > 1 || input.storage().use_count() > 1 || input.storage_offset() != 0 ||
          input.storage().nbytes() !=
              static_cast<std::size_t>(element_count(sizes)) * bytes_of(dtype))
        continue;
      reuses_inputs_ = true;
      return alias_of(input, {sizes, strides}, c10::scalarTypeToTypeMeta(type));
    }
    return at::detail::empty_strided_generic(sizes, strides, c10::cuda::CUDACachingAllocator::get(),
                                             c10::DispatchKeySet(c10::DispatchKey::CUDA), type);
  }

  const Plan& plan_;
  c10::ArrayRef<c10::IValue> inputs_;
  c10::ArrayRef<char> spare_;
  c10::SmallVector<at::Tensor, 8> made_;
  bool reuses_inputs_ = false;
};

using Words = c10::SmallVector<std::uint64_t, 96>;

std::uint64_t word_for(const KernelArgument& argument, Tensors& tensors, const Words& scalars,
                       c10::ArrayRef<RandomState> draws) {
  using enum KernelArgument::Kind;
  switch (argument.kind) {
    case number:
      return argument.value;
    case scalar:
      return scalars[argument.value];
    case read:
      return reinterpret_cast<std::uintptr_t>(tensors[argument.value].const_data_ptr());
    case written:
      return reinterpret_cast<std::uintptr_t>(tensors[argument.value].mutable_data_ptr());
    case seed:
      return draws[argument.value].seed;
    case offset:
      return draws[argument.value].offset;
    case graph_offset:
      return draws[argument.value].graph_offset;
    default:
      return draws[argument.value].threads;
  }
}

std::vector<StridedBuffer> buffers_of(const Plan::Kernel& kernel, Tensors& tensors, bool indexed) {
  std::vector<StridedBuffer> buffers;
  for (const auto& [slot, is_written, view, is_indexed] : kernel.footprints) {
    if (is_indexed != indexed) continue;
    const at::Tensor& tensor = tensors[slot];
    const char* first =
        static_cast<const char*>(tensor.const_data_ptr()) + view.offset * tensor.element_size();
    buffers.push_back({first, tensor.itemsize(), view.sizes, view.strides, is_written});
  }
  return buffers;
}

}  // namespace

at::Tensor alias_of(const at::Tensor& base, const View& view, caffe2::TypeMeta dtype) {
  at::Tensor alias = at::detail::make_tensor<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(base.storage()), base.key_set(), dtype);
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(view.sizes, view.strides,
                                                     base.storage_offset() + view.offset);
  return alias;
}

std::vector<at::Tensor> launch_all(const LoadedPlan& plan, c10::ArrayRef<c10::IValue> inputs,
                                   c10::ArrayRef<char> spare, c10::DeviceIndex device,
                                   std::string_view name) {
  Words scalars;
  for (const auto& [scalar, dtype] : plan.scalars)
    scalars.push_back(scalar_argument(
        scalar, scalar.input ? constant_of(inputs[*scalar.input]) : scalar.value, dtype));
  const c10::cuda::CUDAGuard on_device(device);
  void* stream = c10::cuda::getCurrentCUDAStream(device).stream();
  c10::SmallVector<RandomState, 2> draws;
  for (const Draw& draw : plan.draws) draws.push_back(reserve(draw, device));
  Tensors tensors(plan, inputs, spare);
  for (std::size_t i = 0; i < plan.kernels.size(); ++i) {
    const Plan::Kernel& kernel = plan.kernels[i];
    Words words;
    for (const KernelArgument& argument : kernel.arguments)
      words.push_back(word_for(argument, tensors, scalars, draws));
    std::optional<Declaration> declaration;
    if (is_checking())
      declaration.emplace(name, buffers_of(kernel, tensors, false),
                          buffers_of(kernel, tensors, true));
    try {
      launch(plan.loaded[i], kernel.launch, {words.data(), words.size()}, device, stream);
    } catch (const Unfusible& error) {
      TORCH_CHECK(i == 0 || !tensors.reuses_inputs(), "streamsan: ", error.what());
      throw;
    }
    declaration.reset();
    for (const Plan::Slot slot : kernel.last_uses) tensors.release(slot);
  }
  std::vector<at::Tensor> outputs;
  for (const auto& [slot, view] : plan.outputs)
    outputs.push_back(view ? alias_of(tensors[slot], *view, tensors[slot].dtype()) : tensors[slot]);
  return outputs;
}

}  // namespace streamsan::fusion
