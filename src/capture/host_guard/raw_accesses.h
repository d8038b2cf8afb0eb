#pragma once

// The host's accesses to guarded memory that no op describes.

#include "events/access.h"

namespace streamsan {

enum class Admission : std::uint8_t { not_pinned, not_guarded, opened };

// For a page fault.
Admission admit_raw_access(Address address, Mode mode) noexcept;

// The buffer of a system call, which would fail instead of faulting. It is open while this lives.
// `mode` is what the call does to the memory: write() reads it.
class SystemCallBuffer {
 public:
  SystemCallBuffer(const void* data, std::size_t bytes, Mode mode) noexcept;
  SystemCallBuffer(const SystemCallBuffer&) = delete;
  SystemCallBuffer& operator=(const SystemCallBuffer&) = delete;
  ~SystemCallBuffer();

 private:
  Range held_;
  Mode mode_;
};

// Between these calls the thread's accesses are the real or the virtual driver's. It gets through
// the guards, which then close again.
void driver_access_began() noexcept;
void driver_access_ended() noexcept;

class DriverAccess {
 public:
  DriverAccess() noexcept;
  // Spares a fault for memory that is sure to be touched.
  explicit DriverAccess(Range range) noexcept;
  DriverAccess(const DriverAccess&) = delete;
  DriverAccess& operator=(const DriverAccess&) = delete;
  ~DriverAccess();

 private:
  bool is_nested_;
};

}  // namespace streamsan
