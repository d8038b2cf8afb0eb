#pragma once

#include "virtual/executor/launch.h"
#include "virtual/executor/machine/program.h"

namespace streamsan::executor {

// One run of a kernel.
struct Job {
  const Program& program;
  const Launch& launch;
  const Environment& environment;
};

}  // namespace streamsan::executor
