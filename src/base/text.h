#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace streamsan {

// Strips blanks, no-break spaces among them.
std::string_view trim(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Changes only ASCII letters.
std::string lower_case(std::string_view text);

// Replaces every occurrence.
std::string replaced(std::string text, std::string_view old, std::string_view with);

// Lines end at LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

// `*` stands for any run of characters.
bool glob_matches(std::string_view pattern, std::string_view text);

// Escapes control characters, so that a user's text cannot steer a terminal.
std::string printable(std::string_view text);

// "a", "a and b", "a, b and c"
std::string listed(const std::vector<std::string>& items);

// "1 race", "2 races"
std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = {});

}  // namespace streamsan
