#pragma once

// The main thread and autograd's each get a pool of OpenMP threads. With both alive there are more
// threads than cores, so OpenMP puts them to sleep between ops, which costs a third of a step.

namespace streamsan::virtual_gpu {

// Call before backward(). The pool comes back when it is needed.
void release_thread_pool();
// Does nothing outside a backward pass.
void release_thread_pool_after_backward();

}  // namespace streamsan::virtual_gpu
