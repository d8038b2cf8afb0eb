#pragma once

namespace streamsan::cuda {

// Has the real driver answer the capture's questions. `flush`, if not null, reports what is still
// buffered when the session ends. Throws Error if the driver lacks a function.
void use_driver_probe(void (*flush)());

}  // namespace streamsan::cuda
