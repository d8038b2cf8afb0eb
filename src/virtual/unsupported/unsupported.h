#pragma once

#include <string_view>

namespace streamsan::virtual_gpu {

struct Refusal {
  void* function = nullptr;  // null if the driver has none of that name
  int since = 0;             // the version of CUDA that brought it, if that matters
};

// Stands in for a function of the driver, and fails with its name.
Refusal refusal_of(std::string_view name);

}  // namespace streamsan::virtual_gpu
