#pragma once

#include <vector>

#include "events/access.h"

namespace streamsan {

// In the shortest form that has just these bytes. They may come in any order. Only an irregular
// pattern of more ranges than a recording can hold becomes a guess.
Access access_to(Mode mode, std::vector<Range> ranges);

}  // namespace streamsan
