#pragma once

// Compiled kernels, shared between processes. Whatever goes wrong is only a miss.

#include <optional>
#include <string>

namespace streamsan::fusion {

std::optional<std::string> read_cached(const std::string& key);
void write_cached(const std::string& key, const std::string& binary);

}  // namespace streamsan::fusion
