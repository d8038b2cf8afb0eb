#pragma once

#include <optional>
#include <string_view>

#include "virtual/executor/machine/program.h"

namespace streamsan::executor {

// Such as "%tid.x". The clocks are not among them, since they change while a warp runs.
std::optional<Preset> special_register_named(std::string_view name);

}  // namespace streamsan::executor
