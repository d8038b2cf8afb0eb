#pragma once

#include <cstdint>

namespace streamsan {

// False for a process that has ended, even if its parent has yet to collect it.
bool process_lives(std::uint32_t id);

}  // namespace streamsan
