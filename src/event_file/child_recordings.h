#pragma once

#include <string>

namespace streamsan {

// Removes each `path`.<pid> that an earlier run wrote for a child, as it would be taken for a part
// of the next run. Throws Error if one cannot be removed.
void remove_child_recordings(const std::string& path);

}  // namespace streamsan
