#pragma once

// The text of the user's own lines, cut to a length that a report can show. A file that cannot be
// read has no lines.

#include <cstdint>
#include <string>
#include <vector>

namespace streamsan {

std::vector<std::string> source_lines(const std::string& file, std::uint32_t first,
                                      std::uint32_t last);
// Without its indentation.
std::string source_line(const std::string& file, std::uint32_t line);

}  // namespace streamsan
