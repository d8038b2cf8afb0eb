#pragma once

#include <string>

#include "events/gap.h"

namespace streamsan {

// Counts something as unchecked, at the calling line. `subject` names the call or kernel; without
// one, that is the running op. Call without the recorder's lock.
void note_gap(Gap gap, const std::string& subject = {}) noexcept;

}  // namespace streamsan
