// A file is a checksum, the whole key, a zero byte and the binary. It appears by a rename.

#include "fusion/runtime/disk_cache.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace streamsan::fusion {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFiles = 4096;
constexpr std::uintmax_t kMaxFileBytes = 64 << 20;
constexpr std::size_t kDigestBytes = 16;
constexpr std::string_view kExtension = ".kernel";

// FNV-1a, which is the same in every build.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

// Empty if there is to be no cache.
fs::path folder() {
  if (const char* chosen = std::getenv("STREAMSAN_FUSER_CACHE_DIR")) return chosen;
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches != '\0') return fs::path(caches) / "streamsan/kernels";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache/streamsan/kernels" : fs::path();
}

fs::path file_for(const std::string& key) { return folder() / digest(key).append(kExtension); }

// Writing past the limit would raise a signal.
bool fits_file_size_limit(std::size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

void remove_oldest_files() {
  std::error_code gone;
  std::multimap<fs::file_time_type, fs::path> by_age;
  for (const auto& entry : fs::directory_iterator(folder())) {
    if (entry.path().extension() == kExtension)
      by_age.emplace(entry.last_write_time(gone), entry.path());
  }
  while (by_age.size() > kMaxFiles) fs::remove(by_age.extract(by_age.begin()).mapped(), gone);
}

}  // namespace

std::optional<std::string> read_cached(const std::string& key) {
  std::error_code absent;
  if (folder().empty() || fs::file_size(file_for(key), absent) > kMaxFileBytes) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(file_for(key), std::ios::binary).rdbuf();
  const std::string_view file = contents.view();
  const std::string_view rest = file.substr(std::min(kDigestBytes, file.size()));
  if (!rest.starts_with(key + '\0') || !file.starts_with(digest(rest))) return std::nullopt;
  return std::string(rest.substr(key.size() + 1));
}

void write_cached(const std::string& key, const std::string& binary) try {
  static std::atomic<unsigned> writes{0};
  const std::string rest = key + '\0' + binary;
  if (folder().empty() || !fits_file_size_limit(kDigestBytes + rest.size())) return;
  fs::create_directories(folder());
  const unsigned serial = writes++;
  const fs::path temporary =
      folder() / fmt::format("{}-{}-{}{}", digest(key), getpid(), serial, kExtension);
  std::error_code failure;
  if (std::ofstream(temporary, std::ios::binary) << digest(rest) << rest << std::flush) {
    fs::rename(temporary, file_for(key), failure);
  }
  fs::remove(temporary, failure);
  if (serial % 64 == 0) remove_oldest_files();
} catch (const fs::filesystem_error&) {
  return;
}

}  // namespace streamsan::fusion
