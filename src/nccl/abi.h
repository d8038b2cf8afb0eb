#pragma once

// The little of NCCL's binary interface that is needed, which has not changed since NCCL 2.0.

#include <array>
#include <cstddef>

#include "capture/handles.h"

namespace streamsan::nccl {

enum Result : int {
  kSuccess = 0,
  kUnhandledCudaError = 1,
  kSystemError = 2,
  kInternalError = 3,
  kInvalidArgument = 4,
  kInvalidUsage = 5,
  kRemoteError = 6,
  kInProgress = 7,
};

inline bool is_failure(Result result) { return result != kSuccess && result != kInProgress; }

struct UniqueId {
  std::array<char, 128> bytes{};
};

inline constexpr int kNoColor = -1;

}  // namespace streamsan::nccl
