#include "fusion/torch/operands.h"

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <bit>

#include "fusion/graph/dtypes.h"

namespace streamsan::fusion {
namespace {

using Key = c10::DispatchKey;

constexpr c10::DispatchKeySet kPlainTensor({Key::CUDA, Key::CPU, Key::ADInplaceOrView,
                                            Key::AutogradCUDA, Key::AutogradCPU, Key::AutocastCUDA,
                                            Key::AutocastCPU});
constexpr c10::DispatchKeySet kModes({Key::Python, Key::Functionalize, Key::Tracer,
                                      Key::FuncTorchDynamicLayerFrontMode, Key::VmapMode});

bool is_tensor(const c10::IValue& value) { return value.isTensor() && value.toTensor().defined(); }

unsigned alignment_of(const at::Tensor& tensor) {
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr()) | 16U);
}

void require_plain(const at::Tensor& tensor) {
  if (!is_plain(tensor)) {
    throw Unfusible(
        "an input is a subclass, a sparse, nested or negated tensor, or on another kind of device");
  }
  if (tensor.requires_grad() && c10::GradMode::is_enabled())
    throw Unfusible("an input needs a gradient");
  const bool has_tangent =
      tensor.unsafeGetTensorImpl()->autograd_meta() != nullptr && tensor._fw_grad(0).defined();
  if (has_tangent) throw Unfusible("an input has a forward gradient");
  if (!tensor.is_cuda() && tensor.dim() > 0) throw Unfusible("an input is on the CPU");
}

}  // namespace

bool is_plain(const at::Tensor& tensor) { return kPlainTensor.isSupersetOf(tensor.key_set()); }

bool is_mode_active() {
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  return (keys.included_ - keys.excluded_).has_any(kModes);
}

DType dtype_of(c10::ScalarType type) {
  const std::optional<DType> dtype = dtype_numbered(static_cast<std::int64_t>(type));
  if (!dtype) throw Unfusible(std::string("the fuser has no dtype ") + c10::toString(type));
  return *dtype;
}

Constant constant_of(const c10::IValue& value) {
  if (value.isDouble()) return value.toDouble();
  if (value.isInt()) return value.toInt();
  if (value.isBool()) return value.toBool();
  if (value.isString()) return value.toStringRef();
  if (value.isIntList()) return value.toIntVector();
  if (value.isBoolList()) {
    const std::vector<bool> flags = value.toBoolList().vec();
    return Sizes(flags.begin(), flags.end());
  }
  if (value.isNone() || (value.isTensor() && !is_tensor(value))) return {};
  if (value.isTensor() && value.toTensor().is_cpu() && value.toTensor().dim() == 0)
    return constant_of(value.toTensor().item());
  throw Unfusible("an input is a " + value.tagKind());
}

c10::IValue ivalue_of(const Constant& constant) {
  return std::visit(
      []<class Held>(const Held& value) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return c10::IValue();
        } else {
          return c10::IValue(value);
        }
      },
      constant);
}

Operand operand_of(const c10::IValue& value) {
  if (!is_tensor(value)) return {.kind = Operand::Kind::constant, .value = constant_of(value)};
  const at::Tensor& tensor = value.toTensor();
  const DType dtype = dtype_of(tensor.scalar_type());
  if (tensor.is_cpu() && tensor.dim() == 0) return {Operand::Kind::host_scalar, {dtype}};
  return {.type = {dtype, tensor.sizes().vec(), tensor.strides().vec()},
          .alignment = alignment_of(tensor)};
}

c10::DeviceIndex read_signature(c10::ArrayRef<c10::IValue> inputs, Signature& signature) {
  if (is_mode_active()) throw Unfusible("a dispatch mode, transform or tracer is active");
  c10::DeviceIndex device = -1;
  for (const c10::IValue& input : inputs) {
    if (!is_tensor(input)) {
      signature.push_back(-1 - static_cast<std::int64_t>(constant_of(input).index()));
      continue;
    }
    const at::Tensor& tensor = input.toTensor();
    require_plain(tensor);
    if (tensor.is_cuda()) {
      if (device >= 0 && device != tensor.device().index())
        throw Unfusible("the inputs are on several devices");
      device = tensor.device().index();
    }
    signature.append({tensor.dim(), static_cast<std::int64_t>(tensor.scalar_type()),
                      tensor.is_cuda() ? alignment_of(tensor) : 0});
    signature.append(tensor.sizes().begin(), tensor.sizes().end());
    signature.append(tensor.strides().begin(), tensor.strides().end());
  }
  if (device < 0) throw Unfusible("no input is on a GPU");
  signature.append({device, static_cast<std::int64_t>(c10::get_default_dtype_as_scalartype())});
  return device;
}

}  // namespace streamsan::fusion
