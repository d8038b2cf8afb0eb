#pragma once

#include <map>
#include <memory>
#include <string>

#include "session/job_results.h"
#include "session/journal.h"
#include "session/options.h"
#include "session/step_reader.h"

namespace streamsan {

// The launcher's side of a run's directory.
class JournalReader {
 public:
  // Prepares the directory, before any process uses it. Throws Error.
  JournalReader(std::string directory, const Options& options);

  // Call now and then during the run. It prints what is found between processes, and keeps their
  // logs from growing.
  void follow();

  // What all the processes have told since the last call. What they could not tell is a problem.
  // Until the run has ended, a journal may lack its conclusion while its process lives.
  Report take_news(bool run_has_ended);

  // Whether a process found something that --fail-on selects, also if its journal lacks that.
  [[nodiscard]] bool has_failed() const { return ledger_->has_failed != 0; }
  // Takes out the findings that a process has printed.
  [[nodiscard]] Report unprinted(Report report) const;
  [[nodiscard]] std::vector<std::string> recordings() const;

 private:
  struct Reading {
    std::uintmax_t bytes = 0;
    Report report;
    bool is_concluded = false;
    bool is_abandoned = false;
  };

  static Reading read(const std::string& path);
  // Those that are news.
  Report take_losses();
  void read_steps();

  std::string directory_;
  std::unique_ptr<Ledger, void (*)(Ledger*)> ledger_;
  std::map<std::string, Reading> readings_;
  std::set<std::string> unchecked_;
  StepReader steps_;
  JobResults job_;
  Report between_processes_;  // and not taken yet
  std::uint32_t losses_ = 0;
  std::uint32_t missing_ = 0;
};

}  // namespace streamsan
