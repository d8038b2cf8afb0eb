#pragma once

namespace streamsan::virtual_gpu {

// Starts the checking of a program without Python, into which the stand-ins are preloaded. Safe to
// call again, and from any program.
void start_native_program();

}  // namespace streamsan::virtual_gpu
