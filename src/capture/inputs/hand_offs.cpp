#include "capture/inputs/hand_offs.h"

#include "capture/emit.h"

namespace streamsan {

void hand_off_released(HandOffId object) noexcept {
  when_active([&](ThreadState& thread) { emit(thread, HandOffReleased{object}); });
}

void hand_off_acquired(HandOffId object) noexcept {
  when_active([&](ThreadState& thread) { emit(thread, HandOffAcquired{object}); });
}

void hand_off_destroyed(HandOffId object) noexcept {
  when_active([&](ThreadState& thread) { emit(thread, HandOffDestroyed{object}); });
}

}  // namespace streamsan
