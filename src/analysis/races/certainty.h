#pragma once

#include "events/access.h"

namespace streamsan {

// Whether two unordered accesses, whose footprints may overlap, surely race.
bool is_certain(const Access& a, const Access& b, Overlap overlap);

}  // namespace streamsan
