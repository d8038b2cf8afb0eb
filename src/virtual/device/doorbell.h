#pragma once

#include <atomic>
#include <chrono>

#include "virtual/device/shared_file.h"

namespace streamsan::virtual_gpu {

// Wakes the threads of one process that wait for work to move on. Other processes can ring it.
class Doorbell {
 public:
  static Doorbell& of_this_process();
  static SharedFile::Address address_of_this_process();
  // Null if that process has ended.
  static Doorbell* of_other_process(const SharedFile::Address& address);

  // Read this before looking for work, and give it to wait().
  [[nodiscard]] std::uint32_t rings() const { return rings_; }
  void wait(std::uint32_t rings, std::chrono::nanoseconds longest);
  void ring();

 private:
  std::atomic<std::uint32_t> rings_;
  std::atomic<std::uint32_t> sleepers_;
};

}  // namespace streamsan::virtual_gpu
