/* CPython's header for this is not C++. */
#define Py_BUILD_CORE
#include <Python.h>
#include <internal/pycore_interp.h>

long streamsan_warning_filters_version(void) {
  return __atomic_load_n(&PyInterpreterState_Main()->warnings.filters_version, __ATOMIC_RELAXED);
}
