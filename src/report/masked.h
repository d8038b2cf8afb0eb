#pragma once

#include <vector>

#include "report/report.h"

namespace streamsan {

// A race that only hidden syncs keep away. Points into its report.
struct MaskedRace {
  const Finding* sync = nullptr;
  const PreventedRace* race = nullptr;
  // The earlier access is on the line of a blocking copy, whose waiting is its purpose.
  bool by_own_copy = false;
};

// Each once, the most telling first. Unless the report fails on them, it leaves out the pairs of
// lines that race anyway.
std::vector<MaskedRace> masked_races(const Report& report);

}  // namespace streamsan
