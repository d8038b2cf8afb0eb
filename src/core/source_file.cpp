#include "core/source_file.h"

#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxSourceBytes = 4 << 20;
constexpr std::size_t kMaxShownBytes = 200;
constexpr std::size_t kMaxIndentation = 200;

}  // namespace

std::vector<std::string> source_lines(const std::string& file, std::uint32_t first,
                                      std::uint32_t last) try {
  std::error_code unreadable;
  if (first == 0 || !std::filesystem::is_regular_file(file, unreadable)) return {};
  const std::string text = File::open(file).read_all(kMaxSourceBytes);
  std::vector<std::string> lines;
  std::size_t begin = 0;
  for (std::uint32_t line = 1; line <= last && begin < text.size(); ++line) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    if (line >= first)
      lines.push_back(text.substr(begin, std::min(end - begin, kMaxIndentation + kMaxShownBytes)));
    begin = end + 1;
  }
  return lines;
} catch (const Error&) {
  return {};
}

std::string source_line(const std::string& file, std::uint32_t line) {
  const std::vector<std::string> lines = source_lines(file, line, line);
  return lines.empty() ? "" : std::string(trim(lines[0]).substr(0, kMaxShownBytes));
}

}  // namespace streamsan
