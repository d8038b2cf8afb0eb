#pragma once

#include <string_view>

namespace streamsan::virtual_gpu {

// A function that refuses the driver's call by its name. Null for a name that the driver lacks.
void* refusal_of(std::string_view name);

}  // namespace streamsan::virtual_gpu
