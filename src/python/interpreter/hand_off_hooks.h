#pragma once

// Hooks the built-in methods by which Python threads hand off. Their definitions are changed in
// place, so types stay as they are, and older objects and bound methods are covered too.

#include <cstdint>
#include <vector>

#include "events/ids.h"

namespace streamsan::python {

// For locks, simple queues and the start of threads, which the rest of the standard library builds
// on. `running` has the native ids of the threads that exist. Call once.
void hook_standard_hand_offs(std::vector<std::uint64_t> running);
// For PyTorch's futures and collectives. Call once, after the above.
void hook_torch_hand_offs();

// On this thread, until it is called again. Returns the former lock.
HandOffId ignore_acquires_of(HandOffId lock);

}  // namespace streamsan::python
