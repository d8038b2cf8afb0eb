#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace streamsan {

// The text of a program's lines, cut to a length that a report can show. A file is read again
// only if it has changed, and one that cannot be read has no lines. Not thread-safe.
class SourceFiles {
 public:
  std::vector<std::string> lines(const std::string& file, std::uint32_t first, std::uint32_t last);
  // Without its indentation.
  std::string line(const std::string& file, std::uint32_t line);
  // All of it, until the next call.
  std::string_view text(const std::string& file);

 private:
  struct Source {
    std::filesystem::file_time_type modified;
    std::string text;
    std::vector<std::uint32_t> line_starts;
  };

  const Source* load(const std::string& file);

  std::unordered_map<std::string, Source> sources_;
  std::size_t bytes_ = 0;
};

}  // namespace streamsan
