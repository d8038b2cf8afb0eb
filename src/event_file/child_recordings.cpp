#include "event_file/child_recordings.h"

#include <fmt/format.h>

#include <charconv>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "event_file/reader.h"

namespace streamsan {
namespace {

constexpr std::uint32_t kFirstVersionWithProcess = 3;
// Linux's RESERVED_PIDS and PID_MAX_LIMIT. Users number their copies with less, or with dates.
constexpr std::uint32_t kLeastLikelyPid = 300;
constexpr std::uint32_t kPidLimit = 1 << 22;

std::optional<std::uint32_t> pid_in_name(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  name.remove_prefix(prefix.size());
  std::uint32_t pid = 0;
  std::from_chars(name.data(), name.data() + name.size(), pid);
  return name == std::to_string(pid) ? std::optional(pid) : std::nullopt;
}

bool is_recording_of(const std::string& path, std::uint32_t pid) try {
  bool has_events = false;
  bool names_pid = false;
  const Reading reading = read_first_event(path, [&](const Event& event) {
    const auto* described = std::get_if<ProcessDescribed>(&event);
    has_events = true;
    names_pid = described != nullptr && described->process == pid;
  });
  const bool was_killed_early = !has_events && reading.ending == Ending::cut_short;
  if (reading.version >= kFirstVersionWithProcess && !was_killed_early) return names_pid;
  return pid >= kLeastLikelyPid && pid < kPidLimit;
} catch (const Error&) {
  return false;
}

}  // namespace

void remove_child_recordings(const std::string& path) {
  namespace fs = std::filesystem;
  const fs::path parent(path);
  const std::string prefix = parent.filename().string() + ".";
  // A folder that we may write to but not list hides its files from a wildcard too.
  std::error_code unlisted;
  for (fs::directory_iterator entry(parent.has_parent_path() ? parent.parent_path() : ".",
                                    unlisted);
       entry != fs::directory_iterator(); entry.increment(unlisted)) {
    const auto pid = pid_in_name(entry->path().filename().string(), prefix);
    std::error_code error;
    if (!pid || !fs::is_regular_file(entry->symlink_status(error)) ||
        fs::equivalent(entry->path(), parent, error) || !is_recording_of(entry->path(), *pid)) {
      continue;
    }
    if (!fs::remove(entry->path(), error) && error) {
      throw Error(fmt::format("cannot remove {}, an earlier run's recording: {}",
                              entry->path().string(), error.message()));
    }
  }
}

}  // namespace streamsan
