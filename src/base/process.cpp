#include "base/process.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/file.h"

namespace streamsan {

bool process_lives(std::uint32_t id) try {
  // The state follows the command's name, which is in parentheses.
  const std::string status = File::open(fmt::format("/proc/{}/stat", id)).read(512);
  const std::size_t name_end = status.rfind(") ");
  return name_end == std::string::npos ||
         std::string_view("ZX").find(status[name_end + 2]) == std::string::npos;
} catch (const FileError& error) {
  return error.code != ENOENT && error.code != ESRCH;
}

}  // namespace streamsan
