#pragma once

#include <string>
#include <string_view>

namespace streamsan {

// An unbuffered file, so a forked child inherits nothing to flush. Failures throw Error.
class File {
 public:
  static File open(const std::string& path);
  static File create(const std::string& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Gives fewer bytes only at the end of the file.
  std::string read(std::size_t bytes);
  std::string read_all(std::size_t limit);
  void write(std::string_view bytes);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  File(std::string path, int flags, const char* action);

  std::string path_;
  int descriptor_ = -1;
};

// Never fails, and never raises SIGPIPE in the program that we watch.
void write_to_stderr(std::string_view text);

}  // namespace streamsan
