#include "capture/host_guard/host_faults.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cerrno>
#include <utility>

#include "base/signals_blocked.h"
#include "capture/host_guard/pages.h"
#include "capture/host_guard/raw_accesses.h"

namespace streamsan {
namespace {

constexpr struct sigaction kDefaultAction{};
struct sigaction displaced_action;

struct Fault {
  Address address = 0;
  Mode mode = Mode::unknown;
  Admission admission = Admission::not_pinned;
};

Mode mode_of_fault([[maybe_unused]] const void* context) {
#if defined(__x86_64__)
  constexpr greg_t kWriteBit = 2;
  const greg_t error = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
  return (error & kWriteBit) != 0 ? Mode::write : Mode::read;
#else
  return Mode::unknown;
#endif
}

// A signal stack, such as faulthandler's, is too small for reporting a race. No signal may come
// meanwhile, as it would take that stack for unused.
void admit_on_large_stack(Fault& fault) {
  constexpr std::size_t kStackBytes = 1 << 20;
  thread_local Fault* current = nullptr;
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return;
  const SignalsBlocked blocked;
  auto* const contexts = static_cast<ucontext_t*>(stack);
  ucontext_t& handler = contexts[0];
  ucontext_t& worker = contexts[1];
  getcontext(&worker);
  worker.uc_stack = {.ss_sp = contexts + 2, .ss_size = kStackBytes - 2 * sizeof(ucontext_t)};
  worker.uc_link = &handler;
  current = &fault;
  makecontext(
      &worker, [] { current->admission = admit_raw_access(current->address, current->mode); }, 0);
  swapcontext(&handler, &worker);
  current = nullptr;
  munmap(stack, kStackBytes);
}

// Returns whether the access can be tried again.
bool absorb(Fault fault) {
  // The program may protect pinned memory itself, and then the same access faults for ever.
  constexpr int kMaxRepeats = 1 << 14;
  thread_local Address last_address = 0;
  thread_local int repeats = 0;
  repeats = std::exchange(last_address, fault.address) == fault.address ? repeats + 1 : 0;

  stack_t signal_stack{};
  sigaltstack(nullptr, &signal_stack);
  if ((signal_stack.ss_flags & SS_ONSTACK) != 0) {
    admit_on_large_stack(fault);
  } else {
    fault.admission = admit_raw_access(fault.address, fault.mode);
  }
  if (fault.admission == Admission::opened) last_address = 0;
  // Another thread may have lifted the guard since the fault, or ended the session.
  return repeats < (fault.admission == Admission::not_pinned ? 1 : kMaxRepeats);
}

void pass_on(int signal, siginfo_t* info, void* context) {
  thread_local const siginfo_t* being_passed = nullptr;
  const struct sigaction next = displaced_action;
  // A handler that we displaced may hand the signal back to us.
  if (being_passed == info || next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  if ((next.sa_flags & SA_RESETHAND) != 0) displaced_action = kDefaultAction;
  being_passed = info;
  if ((next.sa_flags & SA_SIGINFO) != 0) {
    next.sa_sigaction(signal, info, context);
  } else {
    next.sa_handler(signal);
  }
  being_passed = nullptr;
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<Address>(info->si_addr);
  const int saved_errno = errno;
  const bool absorbed = info->si_code == SEGV_ACCERR && may_be_pinned({address, address + 1}) &&
                        absorb({address, mode_of_fault(context)});
  errno = saved_errno;
  if (!absorbed) pass_on(signal, info, context);
}

bool is_installed() {
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  return action.sa_sigaction == &on_fault;
}

}  // namespace

void take_over_faults() {
  if (is_installed()) return;
  struct sigaction action{};
  action.sa_sigaction = &on_fault;
  // On the signal stack, so that the program's handler still learns of a stack overflow.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &displaced_action);
}

int exchange_fault_action(const struct sigaction* action, struct sigaction* old) {
  if (!is_installed()) return sigaction(SIGSEGV, action, old);
  const struct sigaction former = displaced_action;
  if (action != nullptr)
    displaced_action = action->sa_sigaction == &on_fault ? kDefaultAction : *action;
  if (old != nullptr) *old = former;
  return 0;
}

}  // namespace streamsan
