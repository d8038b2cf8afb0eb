#pragma once

#include "analysis/findings/suppressions.h"
#include "report/report.h"

namespace streamsan {

// The rules, sorted, that accept what the report holds and `known` does not accept yet. Masked
// races and unchecked work get rules only if the report fails on them.
std::vector<std::string> new_rules_for(const Report& report, Suppressions known,
                                       std::string_view root);

}  // namespace streamsan
