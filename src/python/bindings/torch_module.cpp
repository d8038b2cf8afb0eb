// streamsan._torch: the parts that are built against one version of PyTorch.

#include <torch/csrc/autograd/python_variable.h>

#include <array>

#include "python/bindings/binding.h"
#include "python/interpreter/method_hooks.h"
#include "streamsan/nvtx.h"
#include "torch/internals/hidden_ops.h"
#include "torch/ops/allocators.h"
#include "torch/ops/observer.h"
#include "torch/ops/sync_framework.h"
#include "torch/profiling/producers.h"

namespace streamsan::python {
namespace {

std::array methods{
    function("start_observing",
             [](PyObject*) {
               hook_torch_methods();
               pytorch::start_observing();
               return none();
             }),
    function("stop_observing",
             [](PyObject*) {
               pytorch::stop_observing();
               return none();
             }),
    function("show_all_ops",
             [](PyObject*) {
               pytorch::show_ops(true);
               return none();
             }),
    function("watch_device_allocator",
             [](PyObject*) {
               pytorch::watch_device_allocator();
               return none();
             }),
    function("serve_sync_modes",
             [](PyObject*) {
               hook_torch_methods();
               streamsan_serve_sync_modes();
               return none();
             }),
    // The ranges go on for as long as the result lives.
    function("open_nvtx_ranges",
             [](PyObject* arguments) {
               int shapes = 0;
               PyObject* scopes = nullptr;
               parse(arguments, "pO", &shapes, &scopes);
               NvtxOptions options{shapes != 0};
               for_each_item(scopes, [&](PyObject* scope) {
                 options.scopes.insert(static_cast<at::RecordScope>(PyLong_AsLong(scope)));
               });
               return capsule(std::make_unique<NvtxRanges>(std::move(options)));
             }),
    function("forget_producer",
             [](PyObject* arguments) {
               PyObject* tensor = nullptr;
               parse(arguments, "O", &tensor);
               if (PyObject_HasAttrString(tensor, "_cdata") != 0)
                 pytorch::forget_producer(*THPVariable_Unpack(tensor).unsafeGetTensorImpl());
               return none();
             }),
    function("producers_kept",
             [](PyObject*) { return PyLong_FromSize_t(pytorch::producers_kept()); }),
    PyMethodDef{},
};

PyModuleDef module{PyModuleDef_HEAD_INIT, "streamsan._torch", nullptr, -1, methods.data()};

}  // namespace
}  // namespace streamsan::python

PyMODINIT_FUNC PyInit__torch() { return PyModule_Create(&streamsan::python::module); }
