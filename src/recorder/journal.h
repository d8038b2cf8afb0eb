#pragma once

#include <optional>
#include <string>

#include "core/file.h"
#include "report/report.h"

namespace streamsan {

// How a process tells `streamsan run` its results, also if it dies: a file in the run's directory
// with a line for each piece of news, and a last line with the whole report.
class Journal {
 public:
  explicit Journal(std::string directory) : directory_(std::move(directory)) {}

  // `news` holds the findings, notes and problems that are new, and the coverage so far.
  void add(const Report& news) { append(kNews, news); }
  void conclude(const Report& report) { append(kConclusion, report); }

  // True for only the first process of the run that asks with this key.
  [[nodiscard]] bool claim(const std::string& key) const;

  // Lets the launcher find this process's recording. Without a path, it gives one in the directory.
  [[nodiscard]] std::string enlist_recording(const std::string& path) const;
  static std::vector<std::string> recordings(const std::string& directory);

  // The merged report of all the run's processes.
  static Report collect(const std::string& directory);

 private:
  static constexpr char kNews = '+';
  static constexpr char kConclusion = '=';

  void append(char mark, const Report& report);
  static Report read(const std::string& path);

  std::string directory_;
  std::optional<File> file_;
};

}  // namespace streamsan
