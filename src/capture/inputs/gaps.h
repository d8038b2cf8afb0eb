#pragma once

#include <string>

#include "events/gap.h"

namespace streamsan {

// Counts something as unchecked, at the calling line. `subject` names the call or kernel; without
// one, that is the running op.
void note_gap(Gap gap, const std::string& subject = {}) noexcept;

}  // namespace streamsan
