#pragma once

#include <ATen/core/ivalue.h>

#include "torch/ops/op_digest.h"

namespace streamsan::pytorch {

// Call when a collective op has begun. Returns whether it may be the first on its NCCL group, and
// then collectives::wait_ended() is due when the op ends.
bool note_group_use(const OpDigest& op, c10::ArrayRef<const c10::IValue> arguments);

}  // namespace streamsan::pytorch
