#include "session/run_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

namespace streamsan {

// The time keeps the processes in order, and apart when one replaces itself by exec.
std::string new_file_in(const std::string& directory, std::string_view suffix) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return fmt::format("{}/{:020}-{}{}", directory, now, getpid(), suffix);
}

std::vector<std::string> files_in(const std::string& directory, std::string_view suffix) {
  std::vector<std::string> paths;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(directory, gone)) {
    if (entry.path().native().ends_with(suffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::uint32_t writer_of(const std::string& path) {
  return std::strtoul(&path[path.rfind('-') + 1], nullptr, 10);
}

}  // namespace streamsan
