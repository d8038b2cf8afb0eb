#pragma once

namespace streamsan::python {

// With the GIL. Once the interpreter's exit handlers have run, only the exiting thread has a stack.
void use_python_stacks();

}  // namespace streamsan::python
