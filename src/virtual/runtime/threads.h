#pragma once

// The threads that a kernel's blocks run on. Where PyTorch has OpenMP's, it takes those, since they
// spin between ops and would be in the way of any others.

#include <functional>

namespace streamsan::virtual_gpu {

unsigned thread_count();
void run_in_parallel(unsigned threads, const std::function<void()>& work);

}  // namespace streamsan::virtual_gpu
