#pragma once

#include "capture/handles.h"

namespace c10 {
class Stream;
}  // namespace c10

namespace streamsan::pytorch {

// Call once PyTorch has initialised CUDA. Reports the blocks that are older than the session.
void watch_device_allocator();
bool is_device_allocator_watched();
// The next session must be told of the blocks anew.
void forget_device_blocks();

StreamHandle handle_of(c10::Stream stream);

}  // namespace streamsan::pytorch
