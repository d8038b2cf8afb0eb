#pragma once

namespace streamsan::python {

// Watches the methods that touch host memory with no op, or hand out raw pointers to it.
void hook_host_memory_methods();

}  // namespace streamsan::python
