#pragma once

namespace streamsan::python {

// Watches the few methods of PyTorch's types whose effects neither the dispatcher nor the driver
// sees. They stay the same Python objects, so tracebacks, Dynamo and overrides notice nothing.
// Throws Error or nb::python_error.
void hook_torch_methods();

}  // namespace streamsan::python
