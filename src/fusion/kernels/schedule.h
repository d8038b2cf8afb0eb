#pragma once

// Splits a program into kernels, each of which walks one shape.

#include "fusion/graph/program.h"

namespace streamsan::fusion {

// A tensor that a kernel reads or writes.
struct Port {
  StepId tensor = 0;  // the step of the whole program that it holds
  StepId step = 0;    // of the kernel
  bool is_written = false;
  Sizes strides;  // along the kernel's dimensions; zero where it is broadcast
};

struct KernelBody {
  Sizes sizes;
  bool reduces = false;
  std::vector<Step> steps;  // a load's `input` is its port
  std::vector<Port> ports;
};

// In the order of their launches. Small results are computed again in each kernel that needs them.
std::vector<KernelBody> schedule(const Program& program);

}  // namespace streamsan::fusion
