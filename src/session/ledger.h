#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace streamsan {

// A few counters that the processes of a run share with their launcher, in a file that all have
// mapped. Counting needs no descriptor and no space, so it works when the journals do not.
struct Ledger {
  // Throws Error. The launcher's mapping lasts until unmap().
  static Ledger* create(const std::string& directory);
  static void unmap(Ledger* ledger);
  // Null if it cannot be had. The mapping lasts for the process, and serves its forks.
  static Ledger* join(const std::string& directory) noexcept;
  static std::string path_in(const std::string& directory) { return directory + "/ledger"; }

  std::atomic<std::uint32_t> journals;    // that were begun
  std::atomic<std::uint32_t> losses;      // processes with news that their journals lack
  std::atomic<std::int32_t> error;        // the errno of the latest loss
  std::atomic<std::uint32_t> has_failed;  // a process found something that --fail-on selects
};

}  // namespace streamsan
