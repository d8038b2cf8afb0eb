#pragma once

#include <ATen/core/ivalue.h>

#include <optional>

namespace streamsan::pytorch {

struct Membership {
  int rank = 0;
  int size = 1;
};

// This process's place in the group among a collective's arguments.
Membership membership_in(c10::ArrayRef<const c10::IValue> arguments);

// Whether this thread is coalescing collectives.
bool is_inside_nccl_group();

}  // namespace streamsan::pytorch
