#pragma once

#include "analysis/findings/finding.h"
#include "analysis/races/conflict.h"

namespace streamsan {

struct BadAccess {
  const BadAccessMade& event;
  const Owner* owner;  // of the event's block, if that is known
  std::uint64_t sequence;
};

Finding diagnose(const BadAccess& access, const Symbols& symbols);

}  // namespace streamsan
