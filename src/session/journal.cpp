#include "session/journal.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "report/json.h"
#include "session/run_files.h"

namespace streamsan {
namespace {

std::string claim_path(const std::string& directory, const std::string& key) {
  return fmt::format("{}/{:x}.claim", directory, std::hash<std::string>{}(key));
}

}  // namespace

Journal::Journal(std::string directory)
    : directory_(std::move(directory)), ledger_(is_kept() ? Ledger::join(directory_) : nullptr) {}

void Journal::set_loss(bool has_loss) {
  if (std::exchange(has_loss_, has_loss) == has_loss || ledger_ == nullptr) return;
  has_loss ? ++ledger_->losses : --ledger_->losses;
}

void Journal::append(char mark, const Report& report) {
  if (!is_kept()) return;
  has_failed_ |= report.fails();
  if (has_failed_ && ledger_ != nullptr) ledger_->has_failed = 1;
  try {
    if (!file_) {
      file_.emplace(File::create(new_file_in(directory_, kSuffix)));
      if (ledger_ != nullptr) ++ledger_->journals;
    }
    // A failed write may have left half a line.
    file_->write(fmt::format("{}{}{}\n", has_loss_ ? "\n" : "", mark, to_json(report)));
    if (mark == kConclusion) set_loss(false);
  } catch (const std::exception& error) {
    const auto* cause = dynamic_cast<const FileError*>(&error);
    if (ledger_ != nullptr) ledger_->error = cause != nullptr ? cause->code : EIO;
    if (ledger_ == nullptr && !has_loss_)
      write_to_stderr(fmt::format("streamsan: {}\n", error.what()));
    set_loss(true);
  }
}

bool Journal::claim_in(const std::string& directory, const std::string& key) {
  return directory.empty() || mkdir(claim_path(directory, key).c_str(), 0700) == 0 ||
         errno != EEXIST;
}

void Journal::give_up_claim(const std::string& key) const {
  if (is_kept()) rmdir(claim_path(directory_, key).c_str());
}

std::string Journal::printing_of(const Finding& finding) {
  // As it is after the journal, if a file's name is not UTF-8.
  return json_string(fmt::format("{}{}", name_of(category_of(finding)), fold_key(finding)));
}

std::string Journal::enlist_recording(const std::string& path) const {
  if (!is_kept()) return path;
  std::string entry = new_file_in(directory_, kRecordingSuffix);
  if (path.empty()) return entry;
  std::error_code only_the_timeline_misses_it;
  std::filesystem::create_symlink(path, entry, only_the_timeline_misses_it);
  return path;
}

}  // namespace streamsan
