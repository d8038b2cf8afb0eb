#pragma once

namespace streamsan::python {

// Whether the calling Python code releases its lock for a library's own bookkeeping, such as
// logging's. That would order all threads by accident. Needs the GIL, and allocates.
bool is_incidental_release();

}  // namespace streamsan::python
