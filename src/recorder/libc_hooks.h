#pragma once

namespace streamsan {

// Guards must not change what a program does. So this makes libc's I/O open the guards on its
// buffers, and puts the program's SIGSEGV handlers behind ours. It covers the libraries that are
// loaded by now. Call without the recorder's lock.
void hook_libc() noexcept;

}  // namespace streamsan
