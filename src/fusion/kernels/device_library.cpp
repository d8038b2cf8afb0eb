#include "fusion/kernels/device_library.h"

#include <algorithm>
#include <vector>

namespace streamsan::fusion {
namespace {

constexpr std::string_view kLibrary =
#include "device_library.inc"
    ;
constexpr std::string_view kMark = "\n//: ";

bool mentions_any(std::string_view code, std::string_view names) {
  for (std::size_t begin = 0; begin < names.size();) {
    const std::size_t end = std::min(names.find(' ', begin), names.size());
    if (code.find(names.substr(begin, end - begin)) != std::string_view::npos) return true;
    begin = end + 1;
  }
  return false;
}

}  // namespace

// A part uses only those before it.
std::string with_device_library(const std::string& kernel) {
  std::string source = kernel;
  std::string_view rest = kLibrary;
  for (std::size_t mark = 0; (mark = rest.rfind(kMark)) != std::string_view::npos;
       rest = rest.substr(0, mark)) {
    const std::string_view part = rest.substr(mark + kMark.size());
    const std::size_t end_of_names = part.find('\n');
    if (mentions_any(source, part.substr(0, end_of_names)))
      source.insert(0, std::string(part.substr(end_of_names + 1)) + "\n");
  }
  return source;
}

}  // namespace streamsan::fusion
