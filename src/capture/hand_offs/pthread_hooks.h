#pragma once

#include <cstdint>
#include <vector>

namespace streamsan {

// Follows the threads that the interpreter starts from now on, and those with the given kernel ids.
// Their locks must be hooked already. `interpreter` is the address of one of its functions.
void follow_interpreter_threads(const void* interpreter, std::vector<std::uint64_t> running);

// Follows the main thread and those that the executable itself starts from now on, through the
// mutexes and condition variables that it uses itself. Those of libraries would order all threads
// by accident.
void follow_native_threads();

}  // namespace streamsan
