#pragma once

// What the real or the virtual driver reports about CUDA IPC, after an export or an import.

#include <string_view>

#include "capture/handles.h"

namespace streamsan::driver {

// `ipc_handle` is the bytes that the processes pass between them.
void memory_shared(Address address, std::string_view ipc_handle) noexcept;
void event_shared(Handle event, std::string_view ipc_handle) noexcept;

}  // namespace streamsan::driver
