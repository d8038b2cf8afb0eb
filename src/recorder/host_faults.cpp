#include "recorder/host_faults.h"

#include <ucontext.h>

#include <cerrno>
#include <csignal>

#include "recorder/stacks.h"

namespace streamsan {
namespace {

struct sigaction displaced_action;

Mode mode_of_fault([[maybe_unused]] const void* context) {
#if defined(__x86_64__)
  constexpr greg_t kWriteBit = 2;
  const greg_t error = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
  return (error & kWriteBit) != 0 ? Mode::write : Mode::read;
#else
  return Mode::unknown;
#endif
}

// Gives whether the access can be tried again. The fault interrupts the program's own code, never
// malloc or the recorder, so both are safe to use.
bool absorb_fault(Address address, Mode mode) {
  bool is_ours = false;
  when_active([&](ThreadState& thread) {
    locked(thread, [&](Recorder& recorder) {
      // Another thread may have lifted the guard since the fault.
      const Mapping* mapping = recorder.memory.find(address);
      is_ours = mapping != nullptr && mapping->kind == MemoryKind::pinned;
    });
    if (!is_ours) return;
    // An op reports its own accesses, also those that it leaves to a pool of threads.
    const bool reported =
        !thread.ops.empty() || (the_recorder().framework_attached && !has_python_frames());
    const StackId stack = reported ? StackId{} : capture_stack(thread);
    locked(thread, [&](Recorder& recorder) {
      const Access access{.mode = mode, .footprint = Footprint({address, address + 1})};
      if (!reported && recorder.host_guard.covers(address)) {
        recorder.emit(HostAccessed{{recorder.name("raw access"), stack}, {&access, 1}});
      }
      recorder.host_guard.lift(access.footprint.range());
    });
  });
  return is_ours;
}

void pass_on(int signal, siginfo_t* info, void* context) {
  thread_local bool passing = false;
  const struct sigaction next = displaced_action;
  // A handler that we displaced may hand the signal back to us.
  if (passing || next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  passing = true;
  if ((next.sa_flags & SA_SIGINFO) != 0) {
    next.sa_sigaction(signal, info, context);
  } else {
    next.sa_handler(signal);
  }
  passing = false;
}

void on_fault(int signal, siginfo_t* info, void* context) {
  // The program may protect pinned memory itself, and then the same access faults for ever.
  constexpr int kMaxRepeats = 1 << 20;
  thread_local const void* last_address = nullptr;
  thread_local int repeats = 0;
  repeats = std::exchange(last_address, info->si_addr) == info->si_addr ? repeats + 1 : 0;

  const int saved_errno = errno;
  const bool absorbed =
      info->si_code == SEGV_ACCERR && repeats < kMaxRepeats &&
      absorb_fault(reinterpret_cast<Address>(info->si_addr), mode_of_fault(context));
  errno = saved_errno;
  if (!absorbed) pass_on(signal, info, context);
}

// Asked before each copy, because the program can install a handler of its own at any time.
void take_over_faults() {
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  if (action.sa_sigaction == &on_fault) return;
  displaced_action = action;
  action = {};
  action.sa_sigaction = &on_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
}

// A system call on a guarded page fails instead of faulting, so a page that also holds other data
// must stay open.
Range exclusive_pages(Recorder& recorder, Range copied) {
  const Mapping* mapping = recorder.memory.find(copied.begin);
  if (mapping == nullptr) return {};
  const Region* block = recorder.session->analysis().block_at(copied.begin);
  if (block != nullptr && block->live && block->range.end == copied.end) {
    copied.end = std::min<Address>(mapping->range.end, copied.end + page_bytes() - 1);
  }
  const std::size_t page = page_bytes();
  return {(copied.begin + page - 1) / page * page, copied.end / page * page};
}

}  // namespace

void guard_copy(Recorder& recorder, StreamId stream, const Footprint& pinned, Mode mode) {
  const std::optional<Moment> copy = recorder.session->analysis().last_launch(stream);
  const Range pages = exclusive_pages(recorder, pinned.range());
  if (!copy || !pinned.is_contiguous() || pages.empty()) return;
  take_over_faults();
  recorder.host_guard.protect({pages, mode, *copy});
}

GuardSuspension::GuardSuspension(Range range) : range_(range) {
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.host_guard.suspend(range_); });
}

GuardSuspension::~GuardSuspension() {
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.host_guard.restore(range_); });
}

}  // namespace streamsan
