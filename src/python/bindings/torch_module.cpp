// streamsan._torch: the parts that are built against one version of PyTorch.

#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>
#include <torch/csrc/autograd/python_variable.h>

#include "python/bindings/module.h"
#include "python/interpreter/method_hooks.h"
#include "streamsan/nvtx.h"
#include "torch/internals/hidden_ops.h"
#include "torch/ops/allocators.h"
#include "torch/ops/observer.h"
#include "torch/ops/sync_framework.h"
#include "torch/profiling/producers.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

std::unique_ptr<NvtxRanges> open_nvtx_ranges(bool shapes, const std::vector<int>& scopes) {
  NvtxOptions options{shapes};
  for (const int scope : scopes) options.scopes.insert(static_cast<at::RecordScope>(scope));
  return std::make_unique<NvtxRanges>(std::move(options));
}

void forget_producer_of(nb::handle tensor) {
  if (nb::hasattr(tensor, "_cdata"))
    pytorch::forget_producer(*THPVariable_Unpack(tensor.ptr()).unsafeGetTensorImpl());
}

void define_torch(nb::module_& module) {
  module.def("start_observing", [] {
    hook_torch_methods();
    pytorch::start_observing();
  });
  module.def("stop_observing", &pytorch::stop_observing);
  module.def("show_all_ops", [] { pytorch::show_ops(true); });
  module.def("watch_device_allocator", &pytorch::watch_device_allocator);
  module.def("serve_sync_modes", [] {
    hook_torch_methods();
    streamsan_serve_sync_modes();
  });
  const nb::class_<NvtxRanges> ranges(module, "NvtxRanges", "They go on for as long as it lives.");
  module.def("open_nvtx_ranges", &open_nvtx_ranges, "shapes"_a, "scopes"_a);
  module.def("forget_producer", &forget_producer_of, "tensor"_a.none());
  module.def("producers_kept", &pytorch::producers_kept);
}

}  // namespace
}  // namespace streamsan::python

NB_MODULE(_torch, module) {
  using namespace streamsan::python;
  define_module<define_torch>(module);
}
