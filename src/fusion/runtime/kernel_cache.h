#pragma once

#include <atomic>
#include <string>

#include "fusion/runtime/driver.h"

namespace streamsan::fusion {

// Both take generated code, and throw Unfusible. Each compiles a key once, however many threads
// ask, with no lock held that another key needs. A failure is remembered too.
const std::string& binary_for(const std::string& code, int architecture);
LoadedKernel kernel_for(const std::string& code, int architecture);

struct KernelCounts {
  std::atomic<std::uint64_t> compilations{0};
  std::atomic<std::uint64_t> disk_hits{0};
};
KernelCounts& kernel_counts();

}  // namespace streamsan::fusion
