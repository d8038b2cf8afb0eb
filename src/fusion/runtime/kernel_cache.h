#pragma once

#include <atomic>
#include <string>

#include "fusion/kernels/plan.h"
#include "fusion/runtime/driver.h"

namespace streamsan::fusion {

// Both throw Unfusible. Each compiles a code once, however many threads ask, with no lock held that
// another needs. A failure is remembered too. The first compiles several at the same time.
void compile_kernels(const Plan& plan, int architecture);
LoadedKernel kernel_for(const std::string& code, int architecture);

struct KernelCounts {
  std::atomic<std::uint64_t> compilations{0};
  std::atomic<std::uint64_t> disk_hits{0};
};
KernelCounts& kernel_counts();

}  // namespace streamsan::fusion
