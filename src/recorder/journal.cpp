#include "recorder/journal.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>

#include "core/text.h"
#include "report/json.h"

namespace streamsan {
namespace {

constexpr std::string_view kSuffix = ".journal";
constexpr std::size_t kMaxJournalBytes = 1 << 30;
constexpr std::string_view kRecordingSuffix = ".recording";

// The time keeps the processes in order, and apart when one replaces itself by exec.
std::string new_file_in(const std::string& directory, std::string_view suffix) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return fmt::format("{}/{:020}-{}{}", directory, now, getpid(), suffix);
}

std::vector<std::string> files_in(const std::string& directory, std::string_view suffix) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == suffix) paths.push_back(entry.path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

void Journal::append(char mark, const Report& report) {
  if (directory_.empty()) return;
  if (!file_) file_.emplace(File::create(new_file_in(directory_, kSuffix)));
  file_->write(mark + to_json(report) + '\n');
}

bool Journal::claim(const std::string& key) const {
  if (directory_.empty()) return true;
  const std::string path = fmt::format("{}/{:x}.claim", directory_, std::hash<std::string>{}(key));
  return mkdir(path.c_str(), 0700) == 0 || errno != EEXIST;
}

std::string Journal::enlist_recording(const std::string& path) const {
  if (directory_.empty()) return path;
  std::string entry = new_file_in(directory_, kRecordingSuffix);
  if (path.empty()) return entry;
  std::error_code only_the_timeline_misses_it;
  std::filesystem::create_symlink(path, entry, only_the_timeline_misses_it);
  return path;
}

std::vector<std::string> Journal::recordings(const std::string& directory) {
  return files_in(directory, kRecordingSuffix);
}

Report Journal::read(const std::string& path) {
  std::string text = File::open(path).read_all(kMaxJournalBytes);
  text.erase(text.rfind('\n') + 1);  // a killed process can leave half a line
  Report report;
  for (const std::string_view line : split_lines(text)) {
    Report entry = report_from_json(line.substr(1));
    if (line.front() == kConclusion) return entry;
    report.coverage = {};
    report.processes = 0;
    report.merge(entry);
  }
  if (report.processes > 0) {
    report.notes.emplace_back("a process ended abruptly, so the counts are lower bounds");
  }
  return report;
}

Report Journal::collect(const std::string& directory) {
  Report report;
  for (const std::string& path : files_in(directory, kSuffix)) report.merge(read(path));
  return report;
}

}  // namespace streamsan
