#pragma once

namespace streamsan::virtual_gpu {

// Tells the virtual GPU of each block of PyTorch's allocator, so that a kernel's access beside them
// is found. Call once CUDA is initialised.
void follow_allocator_blocks();

}  // namespace streamsan::virtual_gpu
