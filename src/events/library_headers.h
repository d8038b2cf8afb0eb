#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace streamsan {

// Whether the file is a header of the system, CUDA or PyTorch, whose lines nobody would edit.
inline bool is_library_header(std::string_view file) {
  constexpr std::array<std::string_view, 12> kParts{
      "/usr/include/",   "/include/c++/",   "/include/ATen/", "/include/c10/",
      "/include/torch/", "/include/cuda",   "/include/cccl/", "/include/thrust/",
      "/include/cub/",   "-linux/include/", "/include/crt/",  ".cudafe1.stub.c"};
  return std::ranges::any_of(kParts, [&](auto part) { return file.find(part) != file.npos; });
}

}  // namespace streamsan
