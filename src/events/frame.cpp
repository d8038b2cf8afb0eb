#include "events/frame.h"

#include <fmt/format.h>

#include <algorithm>

namespace streamsan {

const Frame* site_of(const Stack& stack) {
  if (stack.empty()) return nullptr;
  const auto own = std::ranges::find(stack, false, &Frame::internal);
  return own == stack.end() ? &stack.front() : &*own;
}

std::string short_location(const Frame& frame) {
  const std::string name = frame.file.substr(frame.file.rfind('/') + 1);
  if (frame.line > 0) return fmt::format("{}:{}", name, frame.line);
  return frame.function.empty() ? name : fmt::format("{} in {}", frame.function, name);
}

std::string short_location(const Stack& stack) {
  return stack.empty() ? "unknown line" : short_location(*site_of(stack));
}

}  // namespace streamsan
