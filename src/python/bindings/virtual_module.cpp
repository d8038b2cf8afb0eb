// streamsan._virtual: sends PyTorch's CUDA ops to the CPU. The stand-in runtime is loaded first.

#include <nanobind/stl/vector.h>

#include "python/bindings/module.h"
#include "virtual/redirection/allocator_blocks.h"
#include "virtual/redirection/redirection.h"
#include "virtual/redirection/thread_pools.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

void define_virtual(nb::module_& module) {
  module.def("redirect_ops", &virtual_gpu::redirect_ops);
  module.def("redirect_op", &virtual_gpu::redirect_op, "name"_a);
  module.def("redirect_to_stand_in", &virtual_gpu::redirect_to_stand_in, "op"_a, "stand_in"_a);
  module.def("follow_allocator_blocks", &virtual_gpu::follow_allocator_blocks);
  module.def("release_thread_pool", &virtual_gpu::release_thread_pool);
  module.def("redirected_ops", &virtual_gpu::redirected_ops);
}

}  // namespace
}  // namespace streamsan::python

NB_MODULE(_virtual, module) {
  using namespace streamsan::python;
  define_module<define_virtual>(module);
}
