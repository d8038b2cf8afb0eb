#pragma once

// nvcc's container for the machine code and the PTX of one source file.

#include <string>
#include <string_view>

namespace streamsan::cuda {

// The extent of one that a program holds, perhaps in the wrapper that nvcc registers. Empty for
// another kind of image.
std::string_view fat_binary_at(const void* image);

// Its newest PTX that the architecture, such as 89, can run, or else its oldest. Empty if it has
// none. Safe on any bytes.
std::string ptx_of_fat_binary(std::string_view bytes, unsigned architecture);

}  // namespace streamsan::cuda
