#pragma once

#include "events/ids.h"

namespace streamsan {

// The top byte of a HandOffId. Acquiring any kind but `object` says how the thread's hand-offs are
// seen from then on. Until it has, none of them is taken to be. Recordings hold these: only append.
enum class HandOffKind : std::uint8_t {
  object,        // a lock, a queue, a future, or the end of a thread
  thread_start,  // released by the parent and acquired by the new thread, once each
  attach,        // a running thread, which counts as having acquired all that has happened
  enter_pool,    // the thread shares what it knows with the object of the same number, both ways
  leave_pool,
  serve,   // the thread's input is unseen, and others take its results from that object
  detach,  // its hand-offs are no longer all seen
};

constexpr HandOffId hand_off_id(HandOffKind kind, std::uint64_t object = 0) {
  return HandOffId{number(kind) << 56 | (object << 8 >> 8)};
}
constexpr HandOffKind kind_of(HandOffId id) { return static_cast<HandOffKind>(number(id) >> 56); }
constexpr HandOffId object_of(HandOffId id) { return hand_off_id(HandOffKind::object, number(id)); }

}  // namespace streamsan
