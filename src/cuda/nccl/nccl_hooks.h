#pragma once

namespace streamsan::cuda {

// What a caller gets in place of a function of the real NCCL that it has looked up.
void* wrap_nccl_function(const char* name, void* function);

// Redirects the imports of the libraries that were loaded since the last call. It takes the
// loader's lock, and is cheap if there are none.
void hook_nccl_imports();

}  // namespace streamsan::cuda
