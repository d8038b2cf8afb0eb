#pragma once

// What the real or the virtual driver reports about kernels and transfers. Call after the driver's
// own call has succeeded.

#include <functional>
#include <span>

#include "capture/handles.h"

namespace streamsan::driver {

// Whether an op or a declaration says what a launch on this thread touches.
bool op_describes_launch() noexcept;
// Whether that may not be all, as with a custom op. If not, reading arguments is wasted work.
bool needs_kernel_arguments() noexcept;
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
  bool code_is_known = false;
  bool reaches_other_memory = false;  // than its pointers' own
  bool starts_early = false;
};
// For a kernel outside any op.
void bare_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept;
// The op's schema is a claim, which the kernel's pointers correct and add to.
void custom_kernel_launched(StreamHandle stream, const Kernel& kernel) noexcept;

// For a kernel whose accesses are known to the byte. Returns the place that it is reported at.
Source measured_kernel_launched(StreamHandle stream, NameId kernel,
                                std::span<const Access> accesses) noexcept;
// `line` is the kernel's own, or has no file.
void bad_access_made(StreamHandle stream, NameId kernel, const Frame& line,
                     BadAccessMade event) noexcept;

// As op_kernel_launched, for a caller that knows better than the guesses among the op's accesses.
using Refinement = std::function<void(std::vector<Access>&)>;
void refined_op_launched(StreamHandle stream, const Refinement& refine) noexcept;

// The plain forms run on a default stream, and some of them block the host.
enum class Form : std::uint8_t { async, plain };
enum class SourceRead : std::uint8_t { in_stream_order, during_call, at_any_time };

void copied(StreamHandle stream, const Footprint& destination, const Footprint& source, Form form,
            SourceRead read = SourceRead::in_stream_order) noexcept;
void filled(StreamHandle stream, const Footprint& destination, Form form = Form::async) noexcept;

}  // namespace streamsan::driver
