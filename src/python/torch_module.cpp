// streamsan._torch: the parts that are built against one version of PyTorch.

#include <array>
#include <utility>

#include "python/binding.h"
#include "python/method_hooks.h"
#include "torch/allocators.h"
#include "torch/hidden_ops.h"
#include "torch/observer.h"

namespace streamsan::python {
namespace {

std::array methods{
    function("start_observing",
             [](PyObject*) {
               static bool hooked = false;
               if (!std::exchange(hooked, true)) hook_torch_methods();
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
    PyMethodDef{},
};

PyModuleDef module{PyModuleDef_HEAD_INIT, "streamsan._torch", nullptr, -1, methods.data()};

}  // namespace
}  // namespace streamsan::python

PyMODINIT_FUNC PyInit__torch() { return PyModule_Create(&streamsan::python::module); }
