#pragma once

#include <string>

namespace streamsan::fusion {

// The files in device/ have what generated kernels call. They include nothing, since parsing
// headers would take most of the compile time. Each part starts at a "//:" line with the names that
// need it. This puts the parts that a kernel needs before it.
std::string with_device_library(const std::string& kernel);

}  // namespace streamsan::fusion
