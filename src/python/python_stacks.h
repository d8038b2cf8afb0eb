#pragma once

namespace streamsan::python {

// Turn this off before the interpreter is finalised, which frees other threads' frames under them.
void use_python_stacks(bool enabled);

}  // namespace streamsan::python
