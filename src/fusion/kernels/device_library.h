#pragma once

#include <string>

namespace streamsan::fusion {

// Puts the parts of device_library.cuh that a kernel needs before it.
std::string with_device_library(const std::string& kernel);

}  // namespace streamsan::fusion
