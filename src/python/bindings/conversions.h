#pragma once

// How text and file names cross between Python and C++. This stands in for
// <nanobind/stl/string.h>, which raises for bytes that are not UTF-8: do not include that.

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace streamsan::python {

namespace nb = nanobind;

// A file's name, which keeps its bytes whatever their encoding.
struct Path : std::string {};

// For messages: bytes that are not UTF-8 are replaced.
inline PyObject* new_text(std::string_view text) noexcept {
  return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
}

// Takes over `bytes`, which is null after a failed conversion.
inline bool take_bytes(PyObject* bytes, std::string& target) {
  if (bytes == nullptr) {
    PyErr_Clear();
    return false;
  }
  const auto owned = nb::steal<nb::bytes>(bytes);
  target.assign(owned.c_str(), owned.size());
  return true;
}

}  // namespace streamsan::python

namespace nanobind::detail {

template <>
struct type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return isinstance<str>(source) &&
           streamsan::python::take_bytes(
               PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"), value);
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return streamsan::python::new_text(text);
  }
};

template <>
struct type_caster<streamsan::python::Path> {
  NB_TYPE_CASTER(streamsan::python::Path, io_name("str | os.PathLike[str]", "str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    PyObject* bytes = nullptr;
    PyUnicode_FSConverter(source.ptr(), &bytes);
    return streamsan::python::take_bytes(bytes, value);
  }

  static handle from_cpp(const std::string& path, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeFSDefaultAndSize(path.data(), static_cast<Py_ssize_t>(path.size()));
  }
};

}  // namespace nanobind::detail
