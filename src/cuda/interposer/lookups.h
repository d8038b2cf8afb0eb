#pragma once

// Decides what a program gets in place of each function that it finds in the driver.

namespace streamsan::cuda {

void use_counting_stubs(void* (*stub_at)(unsigned index));
// Returns a wrapper for a modelled function, the function itself for a harmless one, and a counting
// stub for any other. `next` is another tool's wrapper of it, or the function itself.
void* wrap_function(const char* name, void* function, void* next);
// Reports the call that a counting stub received, and returns the function that it stands for.
void* count_call(unsigned index);

}  // namespace streamsan::cuda
