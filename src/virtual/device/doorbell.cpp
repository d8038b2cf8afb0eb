#include "virtual/device/doorbell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/immortal.h"

namespace streamsan::virtual_gpu {
namespace {

struct OwnDoorbell {
  OwnDoorbell() {
    file.grow(sizeof(Doorbell));
    doorbell = static_cast<Doorbell*>(file.map(0, sizeof(Doorbell)));
  }

  SharedFile file = SharedFile::create("streamsan-doorbell");
  Doorbell* doorbell;
};

struct OtherDoorbells {
  std::mutex mutex;
  std::map<std::uint64_t, Doorbell*> by_inode;
};

}  // namespace

Doorbell& Doorbell::of_this_process() { return *immortal<OwnDoorbell>().doorbell; }

SharedFile::Address Doorbell::address_of_this_process() {
  return immortal<OwnDoorbell>().file.address();
}

Doorbell* Doorbell::of_other_process(const SharedFile::Address& address) try {
  auto& others = immortal<OtherDoorbells>();
  const std::lock_guard lock(others.mutex);
  Doorbell*& doorbell = others.by_inode[address.inode];
  if (doorbell == nullptr)
    doorbell = static_cast<Doorbell*>(SharedFile::open(address).map(0, sizeof(Doorbell)));
  return doorbell;
} catch (const Error&) {
  return nullptr;
}

void Doorbell::wait(std::uint32_t rings, std::chrono::nanoseconds longest) {
  constexpr long kSecond = 1'000'000'000;
  const timespec timeout{longest.count() / kSecond, longest.count() % kSecond};
  ++sleepers_;
  syscall(SYS_futex, &rings_, FUTEX_WAIT, rings, &timeout, nullptr, 0);
  --sleepers_;
}

void Doorbell::ring() {
  ++rings_;
  if (sleepers_ > 0) syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace streamsan::virtual_gpu
