#pragma once

// How the processes of a run name their files in its directory.

#include <cstdint>
#include <string>
#include <vector>

namespace streamsan {

std::string new_file_in(const std::string& directory, std::string_view suffix);
// The oldest first. None if the program has removed the directory.
std::vector<std::string> files_in(const std::string& directory, std::string_view suffix);
std::uint32_t writer_of(const std::string& path);

}  // namespace streamsan
