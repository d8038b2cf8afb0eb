#pragma once

// Finds the PTX in what a program hands to the driver: PTX text, or a cubin that embeds it.

#include <string>
#include <string_view>

namespace streamsan::cuda {

// The extent of an image that the driver has accepted, which comes without a size. Empty for a fat
// binary, whose PTX is compressed.
std::string_view image_at(const void* image);

// Safe on any bytes. Empty if there is no PTX.
std::string ptx_of(std::string_view image);

}  // namespace streamsan::cuda
