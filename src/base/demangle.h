#pragma once

#include <string>

namespace streamsan {

// A symbol's qualified name, without its return type, template arguments and parameters.
std::string function_name(const std::string& symbol);

}  // namespace streamsan
