#include "core/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "core/error.h"

namespace streamsan {
namespace {

[[noreturn]] void fail(const char* action, const std::string& path, int code) {
  throw Error(fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code)));
}

// Gives an errno value, or zero. A closed pipe or a size limit must not kill the program.
int write_fully(int descriptor, std::string_view bytes) {
  sigset_t fatal;
  sigset_t previous;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &previous);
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
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return code;
}

}  // namespace

File::File(std::string path, int flags, const char* action)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(action, path_, errno);
}

File File::open(const std::string& path) { return {path, O_RDONLY, "read"}; }

File File::create(const std::string& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC, "write"}; }

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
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
  if (const int code = write_fully(descriptor_, bytes)) fail("write", path_, code);
}

void write_to_stderr(std::string_view text) { write_fully(STDERR_FILENO, text); }

}  // namespace streamsan
