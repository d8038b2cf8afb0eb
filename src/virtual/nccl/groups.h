#pragma once

// A thread's calls are launched when its outermost group ends. All of these throw as guarded()
// expects.

#include "virtual/nccl/handles.h"

namespace streamsan::virtual_nccl {

void begin_group();
void end_group();
void discard_group();

void add_collective(const nccl::Arguments& arguments);
void add_split(Handle parent, int color, int key, Handle* created);

}  // namespace streamsan::virtual_nccl
