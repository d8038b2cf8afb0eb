#pragma once

#include <string_view>
#include <vector>

#include "events/access.h"

namespace streamsan {

// A guess at the hull, if the elements make too intricate a pattern.
Access declared_access(Address first, std::uint64_t element_bytes,
                       std::span<Footprint::Dimension> dimensions, bool written);

// Gives this thread's next kernels these accesses. Gives false, and opens nothing, without a
// session.
bool open_declaration(std::string_view name, std::vector<Access> accesses) noexcept;
void close_declaration() noexcept;

}  // namespace streamsan
