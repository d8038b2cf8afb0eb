// streamsan._native: the session and the driver. Its other functions have files of their own.

#include <array>

#include "capture/control.h"
#include "capture/host_guard/libc_hooks.h"
#include "capture/inputs/declarations.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/gaps.h"
#include "capture/inputs/stream_names.h"
#include "capture/results.h"
#include "capture/stacks/names.h"
#include "python/bindings/binding.h"
#include "python/bindings/native_functions.h"
#include "python/interpreter/python_stacks.h"
#include "report/json.h"

#if STREAMSAN_HAVE_CUDA
#include "cuda/cupti/observer.h"
#endif

namespace streamsan::python {
namespace {

// From (written, address, item bytes, dtype, [(size, stride in bytes), ...]).
Access access_of(PyObject* description) {
  int written = 0;
  unsigned long long address = 0;
  unsigned long long item_bytes = 0;
  const char* dtype = nullptr;
  PyObject* shape = nullptr;
  parse(description, "pKKsO", &written, &address, &item_bytes, &dtype, &shape);
  TensorLabel label{.dtype = intern_name(dtype)};
  std::vector<Footprint::Dimension> dimensions;
  for_each_item(shape, [&](PyObject* dimension) {
    unsigned long long size = 0;
    unsigned long long stride = 0;
    parse(dimension, "KK", &size, &stride);
    dimensions.push_back({size, stride});
    if (label.rank < TensorLabel::kMaxSizes) label.sizes[label.rank] = size;
    ++label.rank;
  });
  Access access = declared_access(address, item_bytes, dimensions, written != 0);
  access.tensor = label;
  return access;
}

std::array methods{
    function("start_session",
             [](PyObject* arguments) {
               const bool started = start_session(Options::parse(string_argument(arguments)));
               use_python_stacks();
               return PyBool_FromLong(started ? 1 : 0);
             }),
    function("end_session",
             [](PyObject*) {
               end_session();
               return none();
             }),
    function("conclude_at_exit",
             [](PyObject* arguments) {
               int status = 0;
               parse(arguments, "i", &status);
               return PyLong_FromLong(conclude_at_exit(status));
             }),
    function("conclude_after_interpreter",
             [](PyObject*) {
               // If Python has no room for this, the C library's exit handler does it.
               Py_AtExit([] { conclude_at_exit(0); });
               return none();
             }),
    function("session_is_active",
             [](PyObject*) { return PyBool_FromLong(session_is_active() ? 1 : 0); }),
    function("current_report", [](PyObject*) { return text(to_json(current_report())); }),
    function("set_childrens_directory",
             [](PyObject* arguments) {
               set_childrens_directory(path_argument(arguments));
               return none();
             }),
    function("forget_queued_work",
             [](PyObject*) {
               driver::forget_queued_work();
               return none();
             }),
    function("add_note",
             [](PyObject* arguments) {
               add_note(string_argument(arguments));
               return none();
             }),
    function("add_problem",
             [](PyObject* arguments) {
               add_problem(string_argument(arguments));
               return none();
             }),
    function("note_uncompiled_region",
             [](PyObject*) {
               note_gap(Gap::uncompiled_region);
               return none();
             }),
    function("note_refused_work",
             [](PyObject* arguments) {
               note_gap(Gap::refused_work, string_argument(arguments));
               return none();
             }),
    function("prepare_libc_hooks",
             [](PyObject*) {
               prepare_libc_hooks();
               return none();
             }),
    function("add_internal_prefix",
             [](PyObject* arguments) {
               add_internal_prefix(path_argument(arguments));
               return none();
             }),
    function("name_stream",
             [](PyObject* arguments) {
               unsigned long long handle = 0;
               unsigned device = 0;
               const char* name = nullptr;
               parse(arguments, "KIs", &handle, &device, &name);
               name_stream({handle, device}, name);
               return none();
             }),
    function("open_declaration",
             [](PyObject* arguments) {
               const char* name = nullptr;
               PyObject* descriptions = nullptr;
               parse(arguments, "sO", &name, &descriptions);
               std::vector<Access> accesses;
               for_each_item(descriptions,
                             [&](PyObject* each) { accesses.push_back(access_of(each)); });
               return PyBool_FromLong(open_declaration(name, std::move(accesses)) ? 1 : 0);
             }),
    function("close_declaration",
             [](PyObject*) {
               close_declaration();
               return none();
             }),
#if STREAMSAN_HAVE_CUDA
    function("start_observing_driver",
             [](PyObject* arguments) {
               cuda::start_observing(path_argument(arguments));
               return none();
             }),
    function("observe_blocking_calls",
             [](PyObject* arguments) {
               cuda::observe_blocking_calls(path_argument(arguments));
               return none();
             }),
    function("stop_observing_driver",
             [](PyObject*) {
               cuda::stop_observing();
               return none();
             }),
    function("examine_driver",
             [](PyObject*) {
               const cuda::DriverFacts facts = cuda::examine_driver();
               return Py_BuildValue("iN", facts.version, list_of(facts.devices, &text));
             }),
#endif
    PyMethodDef{},
};

PyModuleDef module{PyModuleDef_HEAD_INIT, "streamsan._native", nullptr, -1, methods.data()};

}  // namespace
}  // namespace streamsan::python

PyMODINIT_FUNC PyInit__native() {
  PyObject* module = PyModule_Create(&streamsan::python::module);
  if (module == nullptr) return nullptr;
  PyModule_AddFunctions(module, streamsan::python::report_functions());
  PyModule_AddFunctions(module, streamsan::python::sync_mode_functions());
  PyModule_AddStringConstant(module, "VERSION", STREAMSAN_VERSION);
  PyModule_AddStringConstant(module, "TORCH_VERSION", STREAMSAN_TORCH_VERSION);
  PyModule_AddIntConstant(module, "CUDA_MAJOR", STREAMSAN_CUDA_MAJOR);
  return module;
}
