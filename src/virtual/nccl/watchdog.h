#pragma once

// Ends a job that can never finish, in seconds: one with a mismatch, or with a rank that has died.

#include "virtual/nccl/communicator.h"

namespace streamsan::virtual_nccl {

// Safe to call again.
void start_watchdog();
void watch(const std::shared_ptr<Communicator>& communicator);

}  // namespace streamsan::virtual_nccl
