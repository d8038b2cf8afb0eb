#pragma once

#include <link.h>

#include <cstdint>

namespace streamsan {

// How many shared libraries the process has loaded and unloaded so far.
struct LoaderCounts {
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
};

inline LoaderCounts loader_counts() {
  LoaderCounts counts;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) {
        *static_cast<LoaderCounts*>(result) = {info->dlpi_adds, info->dlpi_subs};
        return 1;
      },
      &counts);
  return counts;
}

}  // namespace streamsan
