#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace streamsan {

struct FileError : Error {
  FileError(const std::string& message, int code) : Error(message), code(code) {}

  int code;  // an errno value
};

// What a descriptor stands for. Its number does not tell: a program may close it, and reuse that.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  int mark = 0;

  bool operator==(const FileIdentity&) const = default;
};

// An unbuffered file, so a forked child inherits nothing to flush. Failures throw Error.
class File {
 public:
  static File open(const std::string& path);
  static File create(const std::string& path);
  // For reading and writing. The file must exist.
  static File update(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Gives fewer bytes only at the end of the file.
  std::string read(std::size_t bytes);
  std::string read_all(std::size_t limit);
  // Opens the file again if the program has closed our descriptor.
  void write(std::string_view bytes);
  // Gives the disk back, where it can. The bytes then read as zeros.
  void free_space_before(std::uint64_t offset) const;
  // The file's first bytes, shared with other processes. They stay mapped until munmap.
  [[nodiscard]] void* map(std::size_t bytes) const;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  File(std::string path, int flags, const char* action);

  [[nodiscard]] bool owns_descriptor() const;
  void reopen();

  std::string path_;
  std::string absolute_path_;  // the program may change its directory
  int descriptor_ = -1;
  std::optional<FileIdentity> identity_;
};

// Whether descriptor 2 is what it was when streamsan was loaded.
bool stderr_is_original();

// Never throws, never raises SIGPIPE in the program that we watch, and leaves alone a file that
// only happened to get descriptor 2. Returns whether all was written.
bool write_to_stderr(std::string_view text);

}  // namespace streamsan
