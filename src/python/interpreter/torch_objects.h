#pragma once

// From PyTorch's Python objects to the C++ objects in them, without PyTorch's headers.

#include <nanobind/nanobind.h>

namespace c10 {
struct StorageImpl;
struct TensorImpl;
}  // namespace c10

namespace streamsan::python {

namespace nb = nanobind;

// It differs between releases, so the Python package measures it. Each module has its own copy.
struct ObjectLayout {
  PyTypeObject* tensor_type = nullptr;
  std::size_t tensor_offset = 0;
  std::size_t storage_offset = 0;
};
[[gnu::visibility("hidden")]] inline ObjectLayout object_layout;

inline void bind_object_layout(nb::module_& module) {
  module.def(
      "set_object_layout",
      [](const nb::type_object& type, std::size_t tensor_offset, std::size_t storage_offset) {
        object_layout = {reinterpret_cast<PyTypeObject*>(type.ptr()), tensor_offset,
                         storage_offset};
      },
      nb::arg("tensor_type"), nb::arg("tensor_offset"), nb::arg("storage_offset"));
}

template <class Class>
Class* pointer_at(nb::handle object, std::size_t offset) {
  return *reinterpret_cast<Class**>(reinterpret_cast<char*>(object.ptr()) + offset);
}

inline bool is_tensor(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), object_layout.tensor_type) != 0;
}

inline c10::TensorImpl& tensor_of(nb::handle tensor) {
  return *pointer_at<c10::TensorImpl>(tensor, object_layout.tensor_offset);
}

// Null for a storage that was never initialised.
inline c10::StorageImpl* storage_of(nb::handle storage) {
  return pointer_at<c10::StorageImpl>(storage, object_layout.storage_offset);
}

// pybind11 keeps the pointer right after CPython's header, for a class with one C++ base.
template <class Class>
Class& bound_by_pybind11(nb::handle object) {
  return *pointer_at<Class>(object, sizeof(PyObject));
}

}  // namespace streamsan::python
