#include "torch/ops/call_conditions.h"

#include <ATen/core/Tensor.h>

#include "torch/internals/collectives.h"

namespace streamsan::pytorch::when {
namespace {

bool is_empty_tensor(const c10::IValue& value) {
  if (!value.isTensor() || !value.toTensor().defined()) return false;
  const c10::TensorImpl& tensor = *value.toTensor().unsafeGetTensorImpl();
  return has_plain_shape(tensor) && std::ranges::count(tensor.sizes_default(), 0) > 0;
}

// In eval mode, CUDA's backward of batch norm has two paths. One kernel for all the gradients reads
// the running statistics. Separate kernels prefer the saved ones, which the native forward fills
// with a copy, and cuDNN's leaves empty.
struct NormBackward {
  explicit NormBackward(const Parameters& given)
      : is_eval(!given.is_set(1)),
        reduces(!is_eval || !unwanted<1, 2>(given)),
        has_saved(given.is_set(4) && !is_empty_tensor(given[4])) {
    const c10::TensorImpl& input = given.tensor(2);
    if (!is_eval || !has_plain_shape(input)) return;
    const c10::IntArrayRef sizes = input.sizes_default();
    const bool is_channels_last =
        input.strides_default().at(1) == 1 || (sizes[1] == 1 && sizes.size() > 3);
    is_one_kernel = reduces && !unwanted<0>(given) && !is_channels_last;
    suits_cudnn = sizes.size() > 2 && given.is_set(3) && input.dtype() != c10::kBFloat16;
  }

  bool is_eval;
  bool reduces;
  bool has_saved;
  bool is_one_kernel = false;
  bool suits_cudnn = false;
};

}  // namespace

bool sums(const Parameters& given) {
  return given[0].toStringRef() == "sum" || given[0].toStringRef() == "mean";
}

bool any_positive(const Parameters& given) {
  return std::ranges::any_of(given[0].toListRef(),
                             [](const c10::IValue& each) { return each.toInt() > 0; });
}

bool empty(const Parameters& given) {
  return given[0].isList() ? std::ranges::any_of(given[0].toListRef(), &is_empty_tensor)
                           : is_empty_tensor(given[0]);
}

bool off_root(const Parameters& given) {
  return place_in_group(given.all_arguments()).rank != given[0].toInt();
}

// gloo keeps partial sums in the CPU tensors of every rank.
bool reduced_in_place(const Parameters& given) {
  return !off_root(given) || std::ranges::any_of(given[1].toListRef(), [](const c10::IValue& each) {
    return storage_address(*each.toTensor().unsafeGetTensorImpl(), c10::kCPU) != 0;
  });
}

bool norm_skips_running_var(const Parameters& given) {
  const NormBackward call(given);
  return !call.is_eval || (call.has_saved && !call.is_one_kernel);
}

bool norm_skips_running_mean(const Parameters& given) {
  return norm_skips_running_var(given) || norm_only_scales(given);
}

// The virtual GPU's forward never saves statistics in eval mode, also where a GPU's would.
bool norm_may_skip_running_statistics(const Parameters& given) {
  const NormBackward call(given);
  return !call.is_one_kernel && !call.suits_cudnn;
}

bool norm_skips_saved_statistics(const Parameters& given) {
  return NormBackward(given).is_one_kernel;
}

bool norm_only_scales(const Parameters& given) { return !NormBackward(given).reduces; }

}  // namespace streamsan::pytorch::when
