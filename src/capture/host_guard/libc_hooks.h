#pragma once

// Guards must not change what a program does. Each of these covers the libraries that are loaded by
// now. They take the dynamic loader's lock, so hold none of the capture's.

#include <string_view>

namespace streamsan {

// Makes libc's I/O open the guards on its buffers, and puts the program's SIGSEGV handlers behind
// ours. Call before the first guard.
void hook_libc() noexcept;

// For what a Python program may do long before its first guard: it keeps threads from blocking
// SIGSEGV, and has ctypes and cffi find the hooks. Call at the start, and after each native module.
void prepare_libc_hooks() noexcept;

// Whether the hooks take over dlsym in the object with this file name.
bool calls_foreign_functions(std::string_view object);

}  // namespace streamsan
