#pragma once

#include <nlohmann/json.hpp>

#include "analysis/performance/timeline.h"

namespace streamsan {

// As page/timeline_model.js reads it. analysis/performance/thinning/weight.h counts on these sizes.
nlohmann::ordered_json timeline_for_page(const Timeline& timeline);

}  // namespace streamsan
