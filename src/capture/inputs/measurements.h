#pragma once

// What `--exact` reports about the kernels that it measures on a real GPU.

#include "events/events.h"

namespace streamsan::driver {

// Whether the running op is a built-in one, and which bytes it touches is a guess.
bool op_has_guesses() noexcept;
// For the thread's launches until it is called again. A kernel that is captured has no id.
void measure_next_launch(Measuring how, MeasurementId id) noexcept;

// As the events of the same names.
void kernel_measured(MeasurementId id, NodeId node, std::span<const Access> accesses) noexcept;
void measurement_ended(MeasurementId id) noexcept;

}  // namespace streamsan::driver
