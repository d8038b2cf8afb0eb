#pragma once

#include <set>
#include <vector>

#include "events/access.h"

namespace streamsan::executor {

// One access for each stretch of the sorted ranges between two boundaries of blocks.
void append_accesses(Mode mode, const std::vector<Range>& ranges,
                     const std::set<Address>& boundaries, std::vector<Access>& accesses);

}  // namespace streamsan::executor
