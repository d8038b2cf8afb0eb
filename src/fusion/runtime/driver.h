#pragma once

// The few calls to the CUDA driver. All throw Unfusible.

#include <span>

#include "fusion/kernels/geometry.h"
#include "streamsan/fusion_graph.h"

struct CUkern_st;

namespace streamsan::fusion {

// Such as a lack of memory, so the same call may work later.
class PassingDriverError : public Unfusible {
 public:
  using Unfusible::Unfusible;
};

// It works on every device of its architecture, and is never unloaded: a CUDA graph may hold it.
using LoadedKernel = CUkern_st*;

int architecture_of(int device);
// How many blocks of so many threads the device can run at once.
std::int64_t resident_blocks(int device, std::int64_t threads);
LoadedKernel load_kernel(const std::string& binary);
// Each argument is in the low bytes of its word. A batch is one argument, of all the words.
void launch(LoadedKernel kernel, const LaunchShape& shape, std::span<std::uint64_t> arguments,
            int device, void* stream);

}  // namespace streamsan::fusion
