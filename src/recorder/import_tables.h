#pragma once

#include <map>
#include <string_view>

namespace streamsan {

// Makes the loaded libraries call other functions in place of those that they import by these
// names. libc and this library are left alone, so a replacement can call the original. Cheap if
// nothing was loaded since the last call. It takes the dynamic loader's lock.
void replace_imports(const std::map<std::string_view, void*>& replacements);

}  // namespace streamsan
