#pragma once

#include <cstddef>

#include "events/footprint.h"

namespace streamsan {

std::size_t page_bytes();
// The pages that hold any of the range, and those that hold nothing else.
Range outer_pages(Range range);
Range inner_pages(Range range);

// A coarse map of all memory that was ever pinned. It takes no lock, so that a signal handler or a
// system call on any other memory is never held up.
void note_pinned(Range range) noexcept;
bool may_be_pinned(Range range) noexcept;

}  // namespace streamsan
