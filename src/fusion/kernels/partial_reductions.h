#pragma once

#include "fusion/graph/program.h"

namespace streamsan::fusion {

// A block for each result suits a reduction that has many results, and runs along memory. This
// turns the others into two: many blocks each reduce a share, and then their results are merged.
void split_reductions(Program& program);

}  // namespace streamsan::fusion
