#pragma once

#include <string>

#include "report/report.h"

namespace streamsan {

// SARIF 2.1.0. Files under `root`, an absolute folder, get relative names.
std::string to_sarif(const Report& report, const std::string& root, const std::string& version);

}  // namespace streamsan
