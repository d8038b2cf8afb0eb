#include "recorder/journal.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <set>

#include "core/text.h"
#include "report/json.h"

namespace streamsan {
namespace {

constexpr std::string_view kSuffix = ".journal";
constexpr std::size_t kMaxJournalBytes = 1 << 30;

}  // namespace

void Journal::append(char mark, const Report& report) {
  if (directory_.empty()) return;
  if (!file_) {
    // The time keeps the processes in order, and apart when one replaces itself by exec.
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    file_.emplace(File::create(fmt::format("{}/{:020}-{}{}", directory_, now, getpid(), kSuffix)));
  }
  file_->write(mark + to_json(report) + '\n');
}

bool Journal::claim(const std::string& key) const {
  if (directory_.empty()) return true;
  const std::string path = fmt::format("{}/{:x}.claim", directory_, std::hash<std::string>{}(key));
  return mkdir(path.c_str(), 0700) == 0 || errno != EEXIST;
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
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == kSuffix) paths.insert(entry.path());
  }
  Report report;
  for (const std::string& path : paths) report.merge(read(path));
  return report;
}

}  // namespace streamsan
