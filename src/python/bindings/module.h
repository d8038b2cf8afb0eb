#pragma once

// What the extension modules share.

#include "python/bindings/conversions.h"

namespace streamsan::python {

// The body of each NB_MODULE. `kDefine` adds the module's functions and classes.
template <void (*kDefine)(nb::module_&)>
void define_module(nb::module_& module) {
  // Never released: hooks and finalizers call us until the interpreter is gone.
  static PyObject* first = nullptr;
  if (first != nullptr) {  // the program emptied sys.modules, but a class can be bound only once
    if (PyDict_Merge(PyModule_GetDict(module.ptr()), PyModule_GetDict(first), 0) != 0)
      throw nb::python_error();
    return;
  }
  nb::set_leak_warnings(false);  // they would go to the stderr of someone else's program
  kDefine(module);
  first = module.inc_ref().ptr();
}

}  // namespace streamsan::python
