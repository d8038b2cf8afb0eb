#pragma once

// How one thread of the program lets another go on. As the events of the same names.

#include "events/ids.h"

namespace streamsan {

// Before the call that lets the other thread go on.
void hand_off_released(HandOffId object) noexcept;
// After the call that waited.
void hand_off_acquired(HandOffId object) noexcept;
void hand_off_destroyed(HandOffId object) noexcept;

}  // namespace streamsan
