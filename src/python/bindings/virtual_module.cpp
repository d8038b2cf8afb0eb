// streamsan._virtual: sends PyTorch's CUDA ops to the CPU. The stand-in runtime is loaded first.

#include <array>

#include "python/bindings/binding.h"
#include "virtual/redirection/redirection.h"
#include "virtual/redirection/thread_pools.h"

namespace streamsan::python {
namespace {

std::array methods{
    function("redirect_ops",
             [](PyObject*) {
               virtual_gpu::redirect_ops();
               return none();
             }),
    function("redirect_op",
             [](PyObject* arguments) {
               const char* name = nullptr;
               parse(arguments, "s", &name);
               virtual_gpu::redirect_op(name);
               return none();
             }),
    function("redirect_to_stand_in",
             [](PyObject* arguments) {
               const char* op = nullptr;
               const char* stand_in = nullptr;
               parse(arguments, "ss", &op, &stand_in);
               virtual_gpu::redirect_to_stand_in(op, stand_in);
               return none();
             }),
    function("release_thread_pool",
             [](PyObject*) {
               virtual_gpu::release_thread_pool();
               return none();
             }),
    function("redirected_ops",
             [](PyObject*) {
               Owned names = own(PyList_New(0));
               for (const std::string& name : virtual_gpu::redirected_ops()) {
                 PyList_Append(names.get(), own(text(name)).get());
               }
               return names.release();
             }),
    PyMethodDef{},
};

PyModuleDef module{PyModuleDef_HEAD_INIT, "streamsan._virtual", nullptr, -1, methods.data()};

}  // namespace
}  // namespace streamsan::python

PyMODINIT_FUNC PyInit__virtual() { return PyModule_Create(&streamsan::python::module); }
