#include "capture/host_guard/raw_accesses.h"

#include <cerrno>

#include "capture/emit.h"
#include "capture/host_guard/pages.h"
#include "capture/host_guard/pinned_guards.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/framework_facts.h"
#include "capture/stacks/names.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/memory_table.h"

namespace streamsan {
namespace {

// The driver's own accesses to pinned memory are not the program's.
thread_local bool is_drivers_access = false;
thread_local Range opened_for_driver;

// These two return whether any guard was in the way.
bool open_for_driver(Range range) {
  const Range opened = pinned_guards().suspend(range);
  opened_for_driver = opened_for_driver.hull(opened);
  return !opened.empty();
}

bool admit(ThreadState& thread, const Access& access, const char* name) {
  if (is_drivers_access) return open_for_driver(access.footprint.range());
  const HostGuard::Opening opening =
      pinned_guards().open_for(access.footprint.range(), access.mode);
  if (!opening.hit_guarded_bytes && !opening.left_bytes_unguarded) return false;
  const Source source{.stack = capture_stack(thread)};
  // A built-in op reports its own accesses. A thread without Python may be working for one.
  const bool is_ops = thread.ops.is_in_primitive();
  const bool is_unattributed = framework::is_attached() && !is_set(source.stack);
  if (opening.left_bytes_unguarded || is_unattributed)
    emit(thread, GapNoted{Gap::unguarded_pinned_memory, source});
  if (opening.hit_guarded_bytes && !is_ops && !is_unattributed) {
    emit(thread, HostAccessed{{intern_name(name), source.stack},
                              {&access, 1},
                              driver::RunningHostFunction::on_this_thread()});
  }
  return true;
}

}  // namespace

// The fault interrupts the program's own code, never malloc or the capture, so both are safe to
// use.
Admission admit_raw_access(Address address, Mode mode) noexcept {
  Admission admission = Admission::not_pinned;
  when_active([&](ThreadState& thread) {
    const Range byte{address, address + 1};
    if (!memory_table().has_pinned_in(outer_pages(byte))) return;
    const bool opened = admit(thread, {.mode = mode, .footprint = Footprint(byte)}, "raw access");
    admission = opened ? Admission::opened : Admission::not_guarded;
  });
  return admission;
}

SystemCallBuffer::SystemCallBuffer(const void* data, std::size_t bytes, Mode mode) noexcept
    : mode_(mode) {
  constexpr std::size_t kLargestTransfer = std::size_t{1} << 40;
  const auto begin = reinterpret_cast<Address>(data);
  const Range buffer{begin, begin + std::min(bytes, kLargestTransfer)};
  if (!may_be_pinned(buffer)) return;
  const int saved_errno = errno;
  when_active([&](ThreadState& thread) {
    if (!memory_table().has_pinned_in(outer_pages(buffer))) return;
    pinned_guards().hold_open(held_ = buffer, mode);
    // write() reads the memory. read() writes it, but may fill less than it is given.
    const bool is_filled = mode == Mode::write;
    admit(thread, {mode, is_filled ? Extent::guessed : Extent::exact, Footprint(buffer)},
          is_filled ? "system read" : "system write");
  });
  errno = saved_errno;
}

SystemCallBuffer::~SystemCallBuffer() {
  if (held_.empty()) return;
  const int saved_errno = errno;
  pinned_guards().let_close(held_, mode_);
  errno = saved_errno;
}

void driver_access_began() noexcept { is_drivers_access = true; }

void driver_access_ended() noexcept {
  is_drivers_access = false;
  const Range opened = std::exchange(opened_for_driver, {});
  if (!opened.empty()) when_active([&](ThreadState&) { pinned_guards().restore(opened); });
}

DriverAccess::DriverAccess() noexcept : is_nested_(is_drivers_access) { driver_access_began(); }

DriverAccess::DriverAccess(Range range) noexcept : DriverAccess() {
  if (may_be_pinned(range)) when_active([&](ThreadState&) { open_for_driver(range); });
}

DriverAccess::~DriverAccess() {
  if (!is_nested_) driver_access_ended();
}

}  // namespace streamsan
