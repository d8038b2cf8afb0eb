#pragma once

namespace streamsan {

// Unwinding costs microseconds, so only programs without Python get native frames.
void use_native_stacks();

}  // namespace streamsan
