#pragma once

#include "session/options.h"

namespace streamsan {

// Under `streamsan run`, starts the session, unless Python has done so earlier. `observe` runs in
// either case, and `attach` only for a program without Python. A failure is reported, not thrown.
void start_from_environment(void (*observe)(const Options&) = nullptr, void (*attach)() = nullptr);

}  // namespace streamsan
