#pragma once

#include <functional>
#include <string>

#include "core/events.h"

namespace streamsan {

enum class Ending : std::uint8_t { complete, cut_short };

// Gives each event of the whole blocks in turn. Throws Error if the file is unreadable, damaged, or
// newer than this release.
Ending read_recording(const std::string& path, const std::function<void(const Event&)>& on_event);

}  // namespace streamsan
