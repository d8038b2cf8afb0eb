#include "base/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/signals_blocked.h"

namespace streamsan {
namespace {

[[noreturn]] void fail(const char* action, const std::string& path, int code) {
  throw FileError(
      fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code)), code);
}

// Returns an errno value, or zero. A closed pipe or a size limit must not kill the program.
int write_fully(int descriptor, std::string_view bytes) {
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  const SignalsBlocked blocked(fatal);
  int code = 0;
  while (!bytes.empty() && code == 0) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) bytes.remove_prefix(written);
    if (written < 0 && errno != EINTR) code = errno;
  }
  if (code == EPIPE || code == EFBIG) {
    const timespec at_once{};
    sigtimedwait(&fatal, nullptr, &at_once);
  }
  return code;
}

// Tells our opening of a file from the program's, also if a new file gets a removed one's inode.
// Without O_ASYNC, this signal is never sent.
constexpr int kOwnersMark = SIGURG;

std::optional<FileIdentity> identity_of(int descriptor) noexcept {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino, fcntl(descriptor, F_GETSIG)};
}

// Above the standard three: a program that has closed one may still print to it.
int open_descriptor(const std::string& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return descriptor;
  fcntl(descriptor, F_SETSIG, kOwnersMark);
  if (descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int code = errno;
  ::close(descriptor);
  errno = code;
  return moved;
}

// What is inherited or put there by dup2 stays open on exec. The files that Python opens do not.
bool stderr_is_meant() noexcept { return fcntl(STDERR_FILENO, F_GETFD) == 0; }

const std::optional<FileIdentity> kOriginalStderr =
    stderr_is_meant() ? identity_of(STDERR_FILENO) : std::nullopt;

}  // namespace

File::File(std::string path, int flags, const char* action)
    : path_(std::move(path)), descriptor_(open_descriptor(path_, flags)) {
  if (descriptor_ < 0) fail(action, path_, errno);
  identity_ = identity_of(descriptor_);
  std::error_code has_no_directory;
  absolute_path_ = std::filesystem::absolute(path_, has_no_directory);
}

File File::open(const std::string& path) { return {path, O_RDONLY, "read"}; }

File File::create(const std::string& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC, "write"}; }

File File::update(const std::string& path) { return {path, O_RDWR, "write"}; }

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      absolute_path_(std::move(other.absolute_path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      identity_(other.identity_) {}

File::~File() {
  if (owns_descriptor()) ::close(descriptor_);
}

bool File::owns_descriptor() const { return identity_ && identity_of(descriptor_) == identity_; }

void File::reopen() {
  // Opening a pipe that has lost its reader would wait for ever.
  descriptor_ = open_descriptor(absolute_path_, O_WRONLY | O_APPEND | O_NONBLOCK);
  if (descriptor_ < 0) fail("write", path_, errno);
  if (!owns_descriptor()) {
    ::close(std::exchange(descriptor_, -1));
    throw Error(fmt::format("cannot write {}: another file has taken its place", path_));
  }
  fcntl(descriptor_, F_SETFL, O_APPEND);
}

std::string File::read(std::size_t bytes) {
  std::string data(bytes, '\0');
  std::size_t filled = 0;
  while (filled < bytes) {
    const ssize_t count = ::read(descriptor_, data.data() + filled, bytes - filled);
    if (count == 0) break;
    if (count > 0) filled += count;
    if (count < 0 && errno != EINTR) fail("read", path_, errno);
  }
  data.resize(filled);
  return data;
}

std::string File::read_all(std::size_t limit) {
  std::string all;
  for (std::string chunk; !(chunk = read(1 << 16)).empty();) {
    all += chunk;
    if (all.size() > limit)
      throw Error(fmt::format("{} is larger than {} MiB", path_, limit >> 20));
  }
  return all;
}

void File::write(std::string_view bytes) {
  if (!owns_descriptor()) reopen();
  if (const int code = write_fully(descriptor_, bytes)) fail("write", path_, code);
}

void File::free_space_before(std::uint64_t offset) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(offset));
}

void* File::map(std::size_t bytes) const {
  // Touching a page past the file's end would raise SIGBUS.
  if (lseek(descriptor_, 0, SEEK_END) < static_cast<off_t>(bytes)) fail("map", path_, EINVAL);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) fail("map", path_, errno);
  return memory;
}

bool stderr_is_original() {
  return kOriginalStderr && identity_of(STDERR_FILENO) == kOriginalStderr;
}

bool write_to_stderr(std::string_view text) {
  return (stderr_is_original() || stderr_is_meant()) && write_fully(STDERR_FILENO, text) == 0;
}

}  // namespace streamsan
