#pragma once

namespace streamsan::python {

// Watches the few methods of PyTorch's types whose effects neither the dispatcher nor the driver
// sees. They stay the same Python objects, so tracebacks, Dynamo and overrides notice nothing.
// Throws PythonError.
void hook_torch_methods();

}  // namespace streamsan::python
