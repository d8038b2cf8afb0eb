#pragma once

// What the real or the virtual driver reports about work and memory. Unless stated, call after the
// driver's own call has succeeded.

#include <span>
#include <string>

#include "recorder/handles.h"
#include "recorder/memory_map.h"

namespace streamsan::driver {

// Whether a launch on this thread takes its accesses from an op. If so, describing the kernel would
// be wasted work.
bool op_describes_launch() noexcept;
void op_kernel_launched(StreamHandle stream) noexcept;

// A word among a kernel's arguments that may be a pointer.
struct Pointer {
  Address address = 0;
  Mode mode = Mode::unknown;
  bool inside_struct = false;  // where padding can hold a stale one
};
struct Kernel {
  NameId name{};
  bool arguments_known = false;
  bool is_collective = false;
  std::span<const Pointer> pointers;
};
void bare_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept;

// The plain forms run on a default stream, and some of them block the host.
enum class Form : std::uint8_t { async, plain };

void copied(StreamHandle stream, const Footprint& destination, const Footprint& source,
            Form form) noexcept;
void filled(StreamHandle stream, const Footprint& destination) noexcept;

void mapped(const Mapping& mapping) noexcept;
// Before the call. Without a size, the whole mapping goes.
void unmapped(Address address, std::uint64_t bytes = 0) noexcept;
void allocated_on_stream(Range range, StreamHandle stream) noexcept;
// Before the call.
void freed_on_stream(Address address, StreamHandle stream) noexcept;

void capture_began(StreamHandle stream) noexcept;
// Also after a failure, with no graph.
void capture_ended(StreamHandle stream, Handle graph) noexcept;
// For a clone or an executable, and for an executable that is updated.
void graph_derived(Handle derived, Handle graph) noexcept;
// Before the call.
void graph_destroyed(Handle graph) noexcept;
void graph_launched(Handle executable, StreamHandle stream) noexcept;

}  // namespace streamsan::driver
