#pragma once

// How one thread of the program lets another go on. These send the events of the same names, unless
// that would tell the analysis nothing new. They take no lock otherwise, and leave errno alone.

#include "events/ids.h"

namespace streamsan {

inline HandOffId hand_off_at(const void* object) {
  return HandOffId{reinterpret_cast<std::uintptr_t>(object)};
}

// Whether a release would send an event.
bool has_news_for(HandOffId object) noexcept;
// Before the call that lets the other thread go on.
void hand_off_released(HandOffId object) noexcept;
// After the call that waited.
void hand_off_acquired(HandOffId object) noexcept;
void hand_off_destroyed(HandOffId object) noexcept;

// For work that another thread is to run: that one passes the result to run_on_behalf_of().
StackId stack_of_submitter() noexcept;
void run_on_behalf_of(StackId submitter) noexcept;

}  // namespace streamsan
