#include "virtual/device/shared_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "base/error.h"

namespace streamsan::virtual_gpu {
namespace {

void require(bool succeeded, const char* action) {
  if (!succeeded)
    throw Error(
        fmt::format("cannot {} shared memory: {}", action, std::generic_category().message(errno)));
}

}  // namespace

SharedFile SharedFile::create(const char* label) {
  const int descriptor = memfd_create(label, MFD_CLOEXEC);
  require(descriptor >= 0, "create");
  return SharedFile(descriptor);
}

SharedFile SharedFile::open(const Address& address) {
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || status.st_ino != address.inode) {
    throw Error(
        fmt::format("the shared memory of process {} is gone, or is another machine's or user's",
                    address.process));
  }
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  require(descriptor >= 0, "open");
  return SharedFile(descriptor);
}

SharedFile::SharedFile(SharedFile&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)) {}

SharedFile::~SharedFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

SharedFile::Address SharedFile::address() const {
  struct stat status{};
  require(fstat(descriptor_, &status) == 0, "examine");
  return {getpid(), descriptor_, status.st_ino};
}

void SharedFile::grow(std::uint64_t bytes) const {
  errno = posix_fallocate(descriptor_, static_cast<off_t>(bytes - 1), 1);
  require(errno == 0, "grow");
}

void SharedFile::discard(std::uint64_t offset, std::uint64_t bytes) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

void* SharedFile::map(std::uint64_t offset, std::size_t bytes, void* at) const {
  void* memory =
      mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at != nullptr ? MAP_FIXED : 0),
           descriptor_, static_cast<off_t>(offset));
  require(memory != MAP_FAILED, "map");
  return memory;
}

}  // namespace streamsan::virtual_gpu
