#pragma once

#include <string>

namespace streamsan::fusion {

// Both throw Unfusible.
// All that a binary depends on beside its source: the compiler's version and options.
std::string compiler_identity(int architecture);
// A cubin, or PTX for a GPU that is newer than the compiler. It needs no GPU.
std::string compile_with_nvrtc(const std::string& source, int architecture);

}  // namespace streamsan::fusion
