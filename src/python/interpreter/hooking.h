#pragma once

// Puts hooks on PyTorch's built-in methods. They stay the same Python objects.

#include <nanobind/nanobind.h>

#include "base/error.h"
#include "capture/control.h"
#include "capture/inputs/gaps.h"

namespace streamsan::python {

namespace nb = nanobind;

inline nb::object imported(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

// Our failures never reach the program.
template <class Action>
void quietly(Action&& action) {
  if (!session_is_active()) return;
  try {
    action();
  } catch (...) {
    PyErr_Clear();
    note_gap(Gap::dropped_event);
  }
}

// Calls `Hook{}(original, self, arguments, keywords)` in place of a built-in method or function.
template <class Hook>
void hook_definition(PyMethodDef*& definition, Hook /*hook*/) {
  static PyMethodDef original;
  static PyMethodDef replacement;
  if ((definition->ml_flags & METH_FASTCALL) != 0)
    throw Error(std::string(definition->ml_name) + " has an unknown calling convention");
  replacement = original = *definition;
  static constexpr PyCFunctionWithKeywords kWithKeywords = [](PyObject* self, PyObject* arguments,
                                                              PyObject* keywords) {
    const auto call =
        reinterpret_cast<PyCFunctionWithKeywords>(reinterpret_cast<void*>(original.ml_meth));
    return Hook{}([&] { return call(self, arguments, keywords); }, self, arguments, keywords);
  };
  static constexpr PyCFunction kPlain = [](PyObject* self, PyObject* arguments) {
    return Hook{}([&] { return original.ml_meth(self, arguments); }, self, arguments, nullptr);
  };
  replacement.ml_meth = (original.ml_flags & METH_KEYWORDS) != 0
                            ? reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(kWithKeywords))
                            : kPlain;
  definition = &replacement;
}

template <class Hook>
void hook_method(const char* type, const char* name, Hook hook) {
  const nb::object method = imported("torch._C", type).attr(name);
  if (Py_TYPE(method.ptr()) != &PyMethodDescr_Type)
    throw Error(std::string(name) + " is not built in");
  hook_definition(reinterpret_cast<PyMethodDescrObject*>(method.ptr())->d_method, hook);
}

// Calls `Hook{}(self, arguments, keywords)` after the method has succeeded.
template <class Hook>
void after_method(const char* type, const char* name, Hook /*hook*/) {
  hook_method(type, name,
              [](auto original, PyObject* self, PyObject* arguments, PyObject* keywords) {
                PyObject* result = original();
                if (result != nullptr) quietly([&] { Hook{}(self, arguments, keywords); });
                return result;
              });
}

// Null for none. `arguments` is the argument itself for a method that takes exactly one.
inline PyObject* first_argument(PyObject* arguments, PyObject* keywords, const char* name) {
  PyObject* value = arguments;
  if (PyTuple_Check(arguments)) {
    value = PyTuple_Size(arguments) > 0 ? PyTuple_GetItem(arguments, 0) : nullptr;
  }
  if (value == nullptr && keywords != nullptr) value = PyDict_GetItemString(keywords, name);
  return value == Py_None ? nullptr : value;
}

}  // namespace streamsan::python
