#pragma once

// Invariants are checked in debug and sanitizer builds. A release build runs in other people's
// processes, and never aborts.

#include <cstdio>
#include <cstdlib>

#ifndef STREAMSAN_ASSERTIONS
#define STREAMSAN_ASSERTIONS 0
#endif

namespace streamsan {

inline constexpr bool kHasAssertions = STREAMSAN_ASSERTIONS != 0;

[[noreturn]] inline void assertion_failed(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "streamsan: %s:%d: assertion failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace streamsan

// Not assert(), since code that includes PyTorch must always be built with NDEBUG.
#define STREAMSAN_ASSERT(condition)                                    \
  (::streamsan::kHasAssertions && !(condition)                         \
       ? ::streamsan::assertion_failed(__FILE__, __LINE__, #condition) \
       : void())
