#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "report/report.h"
#include "session/ledger.h"

namespace streamsan {

// How a process tells `streamsan run` its results, also if it dies: a file in the run's directory
// with a line for each piece of news. A conclusion holds the whole report, in place of all lines
// before it. What cannot be written is noted in the run's ledger.
class Journal {
 public:
  static constexpr char kNews = '+';
  static constexpr char kConclusion = '=';
  static constexpr std::string_view kSuffix = ".journal";
  static constexpr std::string_view kRecordingSuffix = ".recording";

  // Without a directory, it keeps nothing.
  explicit Journal(std::string directory);

  // `news` holds the entries that are new, and the coverage so far.
  void add(const Report& news) { append(kNews, news); }
  void conclude(const Report& report) { append(kConclusion, report); }

  [[nodiscard]] bool is_kept() const { return !directory_.empty(); }
  [[nodiscard]] bool is_begun() const { return file_ || has_loss_; }
  // Whether the launcher has no way to learn of something that --fail-on selects.
  [[nodiscard]] bool hides_failure() const {
    return has_failed_ && has_loss_ && ledger_ == nullptr;
  }

  // True for only the first process of the run that asks with this key.
  [[nodiscard]] bool claim(const std::string& key) const { return claim_in(directory_, key); }
  void give_up_claim(const std::string& key) const;
  static bool claim_in(const std::string& directory, const std::string& key);
  // The key of printing the finding.
  static std::string printing_of(const Finding& finding);

  // Lets the launcher find this process's recording. Without a path, it gives one in the directory.
  [[nodiscard]] std::string enlist_recording(const std::string& path) const;

 private:
  void append(char mark, const Report& report);
  void set_loss(bool has_loss);

  std::string directory_;
  Ledger* ledger_;
  std::optional<File> file_;
  bool has_failed_ = false;
  bool has_loss_ = false;
};

}  // namespace streamsan
