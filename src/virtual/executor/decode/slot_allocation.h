#pragma once

#include "virtual/executor/decode/draft.h"

namespace streamsan::executor {

// Compilers leave thousands of registers in PTX, which would not fit the host's caches. So those
// that are never live at once share a slot. `slots` is by id, and zero for all that have none yet.
// The function's own begin at `next`, which moves on.
Program::Registers allocate_slots(const FunctionDraft& function, std::vector<std::uint32_t>& slots,
                                  std::uint32_t& next);

}  // namespace streamsan::executor
