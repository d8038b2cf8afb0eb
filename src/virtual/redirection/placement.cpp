#include "virtual/redirection/placement.h"

#include <c10/cuda/CUDAFunctions.h>

#include "virtual/redirection/cpu_aliases.h"

namespace streamsan::virtual_gpu {
namespace {

std::optional<c10::Device> first_cuda_device(c10::ArrayRef<c10::IValue> arguments) {
  std::optional<c10::Device> device;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& tensor) {
      if (!device && tensor.is_cuda()) device = tensor.device();
    });
  }
  return device;
}

c10::Device device_of_call(c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_cuda() && argument.toDevice().has_index()) {
      return argument.toDevice();
    }
  }
  const std::optional<c10::Device> device = first_cuda_device(arguments);
  return device ? *device : c10::Device(c10::kCUDA, c10::cuda::current_device());
}

bool may_stay_on_host(const c10::Argument& argument, const at::Tensor& tensor) {
  const bool written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
  return tensor.is_cpu() && !written &&
         (tensor.dim() == 0 || argument.name() == "scalars" ||
          argument.name().ends_with("_lengths"));
}

bool is_index_list(const c10::FunctionSchema& schema, const c10::Argument& argument) {
  return argument.name() == "indices" && schema.name().find("index") != std::string::npos;
}

}  // namespace

c10::Device place_call(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments) {
  const c10::Device device = device_of_call(arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    const bool indexes_cuda_tensor =
        is_index_list(schema, argument) && arguments[0].toTensor().is_cuda();
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      if (tensor.device() == device || (indexes_cuda_tensor && tensor.is_cpu())) return;
      TORCH_CHECK(may_stay_on_host(argument, tensor),
                  "Expected all tensors to be on the same device, but found at least two devices, ",
                  device, " and ", tensor.device(), "! (when checking argument ", argument.name(),
                  " of ", schema.name(), ")");
    });
  }
  return device;
}

bool is_on_one_device(c10::ArrayRef<c10::IValue> arguments) {
  const std::optional<c10::Device> device = first_cuda_device(arguments);
  bool same = true;
  for (const c10::IValue& argument : arguments) {
    if (!argument.isList()) continue;
    for_each_tensor(argument, [&](const at::Tensor& tensor) { same &= tensor.device() == device; });
  }
  return same;
}

}  // namespace streamsan::virtual_gpu
