#pragma once

namespace streamsan::python {

// With the GIL. Lasts until the interpreter's exit handlers run: it then frees other threads'
// frames.
void use_python_stacks();

}  // namespace streamsan::python
