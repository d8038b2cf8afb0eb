#include "virtual/redirection/redirection.h"

#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>
#include <malloc.h>

#include <set>

#include "base/error.h"
#include "capture/inputs/gaps.h"
#include "virtual/redirection/redirected_kernel.h"

namespace streamsan::virtual_gpu {
namespace {

using c10::DispatchKey;

// Their CUDA kernels run only on the host: they manage memory, or choose a backend.
const std::set<std::string> kKeptAsShipped{"aten::empty",
                                           "aten::empty_strided",
                                           "aten::set_",
                                           "aten::resize_",
                                           "aten::is_set_to",
                                           "aten::record_stream",
                                           "aten::_local_scalar_dense",
                                           "aten::_efficientzerotensor",
                                           "aten::_resize_output_",
                                           "aten::_use_cudnn_ctc_loss",
                                           "aten::_use_miopen_ctc_loss"};

// These have no CUDA kernel to replace, but choose or launch one from a generic kernel.
const std::set<std::string> kRedirectedWhole{"aten::copy_",        "aten::convolution",
                                             "aten::_convolution", "aten::convolution_backward",
                                             "aten::ldexp",        "aten::ldexp_"};

std::set<std::string>& redirected() {
  static auto* const kNames = new std::set<std::string>;
  return *kNames;
}

bool is_view(const c10::FunctionSchema& schema) {
  return std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !result.alias_info()->isWrite();
  });
}

// A kernel in Python calls other ops, perhaps on several streams, and is best left to run.
bool has_python_cuda_kernel(const c10::OperatorHandle& op) {
  const std::string state = op.dumpState();
  const std::size_t begin = state.find("\nCUDA: ");
  const std::string line = state.substr(begin + 1, state.find('\n', begin + 1) - begin);
  return line.find(".py:") != std::string::npos || line.find("/dev/null") != std::string::npos;
}

bool needs_redirection(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  if (kRedirectedWhole.contains(name))
    return !op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd);
  if (!op.hasKernelForDispatchKey(DispatchKey::CUDA) || is_view(op.schema())) return false;
  if (name.starts_with("aten::")) return !kKeptAsShipped.contains(name);
  return !name.starts_with("c10d::") && op.hasKernelForDispatchKey(DispatchKey::CPU) &&
         !has_python_cuda_kernel(op);
}

class SilentWarnings final : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void replace_kernel(const c10::OperatorHandle& op, c10::KernelFunction kernel) {
  static auto* const kRegistrations = new std::vector<c10::RegistrationHandleRAII>;
  SilentWarnings silent;  // about overriding a kernel
  const c10::WarningUtils::WarningHandlerGuard guard(&silent);
  kRegistrations->push_back(c10::Dispatcher::singleton().registerImpl(
      op.operator_name(), DispatchKey::CUDA, std::move(kernel), std::nullopt, nullptr,
      "registered by streamsan"));
  redirected().insert(c10::toString(op.operator_name()));
}

void redirect(const c10::OperatorHandle& op, const c10::OperatorHandle& target) {
  replace_kernel(op, c10::KernelFunction::makeFromBoxedKernel(c10::BoxedKernel::makeFromFunctor(
                         std::make_unique<RedirectedKernel>(op, target))));
}

void stop_by_name(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  note_gap(Gap::refused_work, op.schema().name());
  TORCH_CHECK_NOT_IMPLEMENTED(false, "streamsan: the virtual GPU cannot run ", op.operator_name(),
                              ", which has no CPU kernel: give it a streamsan.virtual.stand_in");
}

void consider(const c10::OperatorName& name) {
  const auto op = c10::Dispatcher::singleton().findSchema(name);
  if (!op || redirected().contains(c10::toString(name)) || !needs_redirection(*op)) return;
  const auto stand_in = c10::Dispatcher::singleton().findSchema(
      {"streamsan_native" + name.name.substr(name.name.find("::")), name.overload_name});
  if (stand_in && name.name.starts_with("aten::")) {
    redirect(*op, *stand_in);
  } else if (op->hasComputedKernelForDispatchKey(DispatchKey::CPU)) {
    redirect(*op, *op);
  } else {
    replace_kernel(*op, c10::KernelFunction::makeFromBoxedFunction<&stop_by_name>());
  }
}

// As on a GPU, whose further limits on sizes and types the stand-ins do not have.
std::int64_t choose_attention(const at::Tensor& query, const at::Tensor& key,
                              const at::Tensor& value, const std::optional<at::Tensor>& mask,
                              double /*dropout*/, bool is_causal, std::optional<double> /*scale*/,
                              bool enable_gqa) {
  using enum at::SDPBackend;
  const auto fits = [&](const at::Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 && tensor.sym_numel() > 0 &&
           tensor.sym_stride(3) == 1 && tensor.sym_size(0) == query.sym_size(0) &&
           tensor.element_size() <= 4;
  };
  if (!fits(query) || !fits(key) || !fits(value) || key.sym_size(1) != value.sym_size(1))
    return static_cast<std::int64_t>(math);
  const bool has_own_keys = key.sym_size(1) == query.sym_size(1);
  const bool can_flash = !mask && query.element_size() == 2 && (has_own_keys || enable_gqa) &&
                         value.sym_size(3) == query.sym_size(3) &&
                         (!is_causal || key.sym_size(2) == query.sym_size(2));
  const at::Context& context = at::globalContext();
  return static_cast<std::int64_t>(can_flash && context.userEnabledFlashSDP() ? flash_attention
                                   : has_own_keys && context.userEnabledMemEfficientSDP()
                                       ? efficient_attention
                                       : math);
}

// Each result is freed right after it is copied to the device. If malloc gave that memory back to
// the system, the next op would fault all of it in again.
void keep_heap_mapped() {
  constexpr int kLargestMmapThreshold = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargestMmapThreshold);
  mallopt(M_TRIM_THRESHOLD, 8 * kLargestMmapThreshold);
  mallopt(M_TOP_PAD, 2 * kLargestMmapThreshold);
}

c10::OperatorHandle find_op(const std::string& name) {
  const std::size_t dot = name.find('.');
  const auto op = c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)});
  if (!op) throw Error("there is no op named " + name);
  return *op;
}

}  // namespace

void redirect_ops() {
  keep_heap_mapped();
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(&choose_attention);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) consider(name);
}

void redirect_op(const std::string& name) {
  for (const c10::OperatorName& known : c10::Dispatcher::singleton().getAllOpNames()) {
    if (known.name == name) consider(known);
  }
}

void redirect_to_stand_in(const std::string& op, const std::string& stand_in) {
  redirect(find_op(op), find_op(stand_in));
}

std::vector<std::string> redirected_ops() { return {redirected().begin(), redirected().end()}; }

}  // namespace streamsan::virtual_gpu
