#pragma once

// The SIGSEGV handler, which turns the page faults on guarded memory into host accesses.

#include <csignal>

namespace streamsan {

// Call whenever guarding starts anew, because code that we have not hooked can install a handler at
// any time.
void take_over_faults();

// Stands in for sigaction(SIGSEGV). While our handler is installed, the program's own goes behind
// it, and gets all other faults.
int exchange_fault_action(const struct sigaction* action, struct sigaction* old);

}  // namespace streamsan
