#pragma once

#include <functional>

#include "report/report.h"

namespace streamsan {

// Visits every frame that the report holds, wherever it stands.
void for_each_frame(Report& report, const std::function<void(Frame&)>& visit);

}  // namespace streamsan
