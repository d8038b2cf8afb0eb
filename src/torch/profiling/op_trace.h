#pragma once

namespace streamsan::pytorch {

// Reports every op and range to the timeline from now on, views and wrappers too.
void trace_ops();

}  // namespace streamsan::pytorch
