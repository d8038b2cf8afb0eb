#pragma once

#include <Python.h>

namespace streamsan::python {

PyMethodDef* report_functions();
PyMethodDef* sync_mode_functions();

}  // namespace streamsan::python
