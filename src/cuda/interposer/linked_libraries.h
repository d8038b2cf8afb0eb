#pragma once

// The preloaded library's exports miss two kinds of imports: those of a library that was loaded
// with RTLD_DEEPBIND, and those of functions that are newer than the table. These are redirected
// here.

#include "cuda/interposer/preload.h"

namespace streamsan::cuda {

// Covers the libraries that were loaded since the last call, and is cheap if there are none.
void redirect_new_imports(const StreamsanPreload& preload);

}  // namespace streamsan::cuda
