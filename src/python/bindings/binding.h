#pragma once

// What the extension modules share.

#include <Python.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace streamsan::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

// A Python exception is set already.
struct PythonError {};

inline Owned own(PyObject* object) {
  if (object == nullptr) throw PythonError{};
  return Owned(object);
}

template <class... Targets>
void parse(PyObject* arguments, const char* format, Targets*... targets) {
  if (PyArg_ParseTuple(arguments, format, targets...) == 0) throw PythonError{};
}

inline PyObject* none() { return Py_NewRef(Py_None); }

inline PyObject* text(std::string_view utf8) {
  return PyUnicode_DecodeUTF8(utf8.data(), static_cast<Py_ssize_t>(utf8.size()), "replace");
}

inline PyObject* path_text(std::string_view path) {
  return PyUnicode_DecodeFSDefaultAndSize(path.data(), static_cast<Py_ssize_t>(path.size()));
}

inline PyObject* list_of(const std::vector<std::string>& items,
                         PyObject* (*convert)(std::string_view)) {
  Owned list = own(PyList_New(0));
  for (const std::string& item : items) PyList_Append(list.get(), own(convert(item)).get());
  return list.release();
}

inline std::string string_argument(PyObject* arguments) {
  const char* value = nullptr;
  parse(arguments, "s", &value);
  return value;
}

inline std::string path_of(PyObject* object) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(object, &bytes) == 0) throw PythonError{};
  return PyBytes_AsString(own(bytes).get());
}

inline std::string path_argument(PyObject* arguments) {
  PyObject* path = nullptr;
  parse(arguments, "O", &path);
  return path_of(path);
}

template <class Visit>
void for_each_item(PyObject* sequence, Visit&& visit) {
  const Owned items = own(PySequence_Tuple(sequence));
  for (Py_ssize_t i = 0; i < PyTuple_Size(items.get()); ++i) visit(PyTuple_GetItem(items.get(), i));
}

template <class Value>
PyObject* capsule(std::unique_ptr<Value> value) {
  return PyCapsule_New(value.release(), nullptr, [](PyObject* self) {
    delete static_cast<Value*>(PyCapsule_GetPointer(self, nullptr));
  });
}

template <class Value>
Value& content_of(PyObject* capsule) {
  auto* value = static_cast<Value*>(PyCapsule_GetPointer(capsule, nullptr));
  if (value == nullptr) throw PythonError{};
  return *value;
}

// A module's function, whose C++ exceptions become RuntimeError.
template <class Body>
constexpr PyMethodDef function(const char* name, Body /*body*/) {
  constexpr PyCFunction kCall = [](PyObject* /*module*/, PyObject* arguments) -> PyObject* {
    try {
      return Body{}(arguments);
    } catch (const PythonError&) {
      return nullptr;
    } catch (const std::exception& error) {
      const Owned message(text(error.what()));
      if (message) PyErr_SetObject(PyExc_RuntimeError, message.get());
      return nullptr;
    }
  };
  return {name, kCall, METH_VARARGS, nullptr};
}

}  // namespace streamsan::python
