#pragma once

// NVTX ranges for a libtorch program, in libstreamsan_torch.so. They use no CUPTI.

#include <ATen/record_function.h>

#include <unordered_set>

namespace streamsan {

struct NvtxOptions {
  bool shapes = false;                         // each input's sizes, and the op that produced it
  std::unordered_set<at::RecordScope> scopes;  // none means all
};

// While one lives, each op on every thread is a range. The options of the latest hold.
class NvtxRanges {
 public:
  explicit NvtxRanges(NvtxOptions options = {});
  NvtxRanges(const NvtxRanges&) = delete;
  NvtxRanges& operator=(const NvtxRanges&) = delete;
  ~NvtxRanges();

 private:
  NvtxOptions options_;
};

}  // namespace streamsan
