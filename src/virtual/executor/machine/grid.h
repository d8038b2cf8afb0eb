#pragma once

#include "virtual/executor/machine/job.h"

namespace streamsan::executor {

Outcome run_grid(const Job& job);

}  // namespace streamsan::executor
