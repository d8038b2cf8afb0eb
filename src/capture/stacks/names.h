#pragma once

#include <string>

#include "events/ids.h"

namespace streamsan {

// Works with or without a session. The id lasts for the whole process.
NameId intern_name(const std::string& name, const std::string& schema = {});

// Frames whose "file:function" starts like this are not the user's own.
void add_internal_prefix(const std::string& prefix);

}  // namespace streamsan
