#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace streamsan {

struct Frame {
  std::string file;
  std::string function;
  std::uint32_t line = 0;
  bool internal = false;  // inside PyTorch, streamsan or the CUDA libraries
  std::string source;     // the line's text, where it could be read

  bool operator==(const Frame&) const = default;
};

// Innermost first.
using Stack = std::vector<Frame>;

// The innermost frame of the user's own code, else the innermost of all. Null for an empty stack.
const Frame* site_of(const Stack& stack);

// "train.py:27"
std::string short_location(const Frame& frame);
// Of its site, or "unknown line".
std::string short_location(const Stack& stack);

}  // namespace streamsan
