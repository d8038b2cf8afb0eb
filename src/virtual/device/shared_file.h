#pragma once

#include <cstddef>
#include <cstdint>

namespace streamsan::virtual_gpu {

// Memory that processes share. It has no name, so it goes with its last user, however that ends.
// Failures throw Error.
class SharedFile {
 public:
  // Lets another process open the file, for as long as this one keeps it open.
  struct Address {
    std::int32_t process = 0;
    std::int32_t descriptor = 0;
    std::uint64_t inode = 0;  // since the descriptor may come to mean another file
  };

  static SharedFile create(const char* label);
  static SharedFile open(const Address& address);

  SharedFile(SharedFile&& other) noexcept;
  SharedFile& operator=(SharedFile&&) = delete;
  ~SharedFile();

  [[nodiscard]] Address address() const;
  // Never shrinks it. Only the pages that are touched take memory.
  void grow(std::uint64_t bytes) const;
  void discard(std::uint64_t offset, std::uint64_t bytes) const;
  // Lasts until munmap. With `at`, it takes the place of what is there.
  [[nodiscard]] void* map(std::uint64_t offset, std::size_t bytes, void* at = nullptr) const;

 private:
  explicit SharedFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace streamsan::virtual_gpu
