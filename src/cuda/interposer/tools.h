#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace streamsan::cuda {

// Whether the calls that a library makes to the driver are the program's, by the library's file
// name. Those of the driver, and of NVIDIA's profilers and debuggers, are not.
inline bool is_program(std::string_view library) {
  constexpr std::array<std::string_view, 7> kTools{"libcuda.",     "libcuda-",  "libcudadebugger",
                                                   "libcupti",     "libnvperf", "libToolsInjection",
                                                   "libsanitizer-"};
  return std::ranges::none_of(kTools, [&](auto tool) { return library.starts_with(tool); });
}

}  // namespace streamsan::cuda
