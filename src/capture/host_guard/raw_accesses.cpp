#include "capture/host_guard/raw_accesses.h"

#include <cerrno>

#include "capture/host_guard/pages.h"
#include "capture/recorder.h"
#include "capture/stacks/stacks.h"

namespace streamsan {
namespace {

// These two give whether any guard was in the way.
bool open_for_driver(ThreadState& thread, Range range) {
  Range opened;
  locked(thread, [&](Recorder& recorder) { opened = recorder.host_guard.suspend(range); });
  Range& all = thread.opened_for_driver;
  if (!opened.empty()) all = all.empty() ? opened : all.hull(opened);
  return !opened.empty();
}

bool admit(ThreadState& thread, const Access& access, const char* name) {
  if (thread.inside_driver) return open_for_driver(thread, access.footprint.range());
  const Source source{.stack = capture_stack(thread)};
  // A built-in op reports its own accesses. A thread without Python may be working for one.
  const bool is_ops =
      !thread.ops.empty() && thread.ops.back().is_builtin && !thread.ops.back().is_wrapper;
  const bool is_unattributed = the_recorder().framework_attached && !is_set(source.stack);
  HostGuard::Opening opening;
  locked(thread, [&](Recorder& recorder) {
    opening = recorder.host_guard.open_for(access.footprint.range(), access.mode);
    if (opening.left_bytes_unguarded || (opening.hit_guarded_bytes && is_unattributed))
      recorder.emit(GapNoted{Gap::unguarded_pinned_memory, source});
    if (opening.hit_guarded_bytes && !is_ops && !is_unattributed) {
      recorder.emit(
          HostAccessed{{recorder.name(name), source.stack}, {&access, 1}, thread.host_function});
    }
  });
  return opening.hit_guarded_bytes || opening.left_bytes_unguarded;
}

bool shares_pages_with_pinned(ThreadState& thread, Range range) {
  bool shares = false;
  locked(thread,
         [&](Recorder& recorder) { shares = recorder.memory.has_pinned_in(outer_pages(range)); });
  return shares;
}

}  // namespace

// The fault interrupts the program's own code, never malloc or the recorder, so both are safe to
// use.
Admission admit_raw_access(Address address, Mode mode) noexcept {
  Admission admission = Admission::not_pinned;
  when_active([&](ThreadState& thread) {
    const Range byte{address, address + 1};
    if (!shares_pages_with_pinned(thread, byte)) return;
    const bool opened = admit(thread, {.mode = mode, .footprint = Footprint(byte)}, "raw access");
    admission = opened ? Admission::opened : Admission::not_guarded;
  });
  return admission;
}

SystemCallBuffer::SystemCallBuffer(const void* data, std::size_t bytes, Mode mode,
                                   const char* call) noexcept
    : mode_(mode) {
  constexpr std::size_t kLargestTransfer = std::size_t{1} << 40;
  const auto begin = reinterpret_cast<Address>(data);
  const Range buffer{begin, begin + std::min(bytes, kLargestTransfer)};
  if (!may_be_pinned(buffer)) return;
  const int saved_errno = errno;
  when_active([&](ThreadState& thread) {
    if (!shares_pages_with_pinned(thread, buffer)) return;
    locked(thread,
           [&](Recorder& recorder) { recorder.host_guard.hold_open(held_ = buffer, mode); });
    // A call may fill less than it is given.
    admit(thread, {mode, mode == Mode::write ? Extent::guessed : Extent::exact, Footprint(buffer)},
          call);
  });
  errno = saved_errno;
}

SystemCallBuffer::~SystemCallBuffer() {
  if (held_.empty()) return;
  const int saved_errno = errno;
  const RecorderLock lock(this_thread());
  the_recorder().host_guard.let_close(held_, mode_);
  errno = saved_errno;
}

void driver_access_began() noexcept {
  when_active([](ThreadState& thread) { thread.inside_driver = true; });
}

void driver_access_ended() noexcept {
  ThreadState& thread = this_thread();
  thread.inside_driver = false;
  const Range opened = std::exchange(thread.opened_for_driver, {});
  if (opened.empty()) return;
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.host_guard.restore(opened); });
}

DriverAccess::DriverAccess() noexcept : is_nested_(this_thread().inside_driver) {
  driver_access_began();
}

DriverAccess::DriverAccess(Range range) noexcept : DriverAccess() {
  if (may_be_pinned(range))
    when_active([&](ThreadState& thread) { open_for_driver(thread, range); });
}

DriverAccess::~DriverAccess() {
  if (!is_nested_) driver_access_ended();
}

}  // namespace streamsan
