#pragma once

// Runs a Python function on a given thread before that thread's next instruction, so that it can
// warn or raise there. It costs nothing until it is asked for.

#include <nanobind/nanobind.h>
#include <pthread.h>

namespace streamsan::python {

// With the GIL.
void set_interruption(nanobind::handle function);

// From any thread, with or without the GIL and whatever other lock.
void interrupt(pthread_t thread);

}  // namespace streamsan::python
