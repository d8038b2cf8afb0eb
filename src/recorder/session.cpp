#include "recorder/session.h"

#include <fmt/format.h>
#include <unistd.h>

#include <bit>

#include "core/error.h"
#include "report/text.h"

namespace streamsan {

Session::Session(Options options)
    : options_(std::move(options)),
      analysis_(options_.suppressions.empty() ? Suppressions{}
                                              : Suppressions::load(options_.suppressions),
                [this](const Finding& finding) { announce(finding); }),
      journal_(options_.run_directory),
      recording_(options_.record.empty() ? Recording::off : Recording::waiting) {}

// A full disk stops the recording, not the program.
template <class Action>
void Session::try_recording(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    recording_ = Recording::off;
    writer_.reset();
    add_problem(fmt::format("the recording stopped: {}", error.what()));
  }
}

void Session::note_cuda_use() {
  if (std::exchange(saw_cuda_, true) || recording_ != Recording::waiting) return;
  try_recording([&] {
    std::string path = options_.record;
    if (!journal_.claim("recording")) {
      path += fmt::format(".{}", getpid());
      add_note("another process was recorded to " + path);
    }
    writer_.emplace(path);
    recording_ = Recording::on;
    for (const Event& event : std::exchange(early_events_, {})) writer_->write(event);
  });
}

void Session::record(const Event& event) {
  if (recording_ == Recording::on) {
    try_recording([&] { writer_->write(event); });
  } else if (!std::holds_alternative<HostAccessed>(event)) {  // which has nothing to race with yet
    early_events_.push_back(event);
  }
}

void Session::after_launch(const Launched& launch) {
  count_launch();
  if (!options_.log_accesses) return;
  const bool repeats_call = is_set(launch.call) && launch.call == last_logged_call_;
  last_logged_call_ = launch.call;
  if (!repeats_call || !launch.accesses.empty()) {
    write_to_stderr(format_launch(launch, analysis_.symbols()));
  }
}

// Keeps the journal's count within a factor of two, in case the process is killed.
void Session::count_launch() {
  if (std::has_single_bit(++launches_)) tell_journal({});
}

void Session::announce(const Finding& finding) {
  if (writer_) try_recording([&] { writer_->flush(); });
  tell_journal({.findings = {finding}});
  const Category category = category_of(finding);
  if (options_.print_findings &&
      journal_.claim(fmt::format("{}{}", name_of(category), fold_key(finding)))) {
    write_to_stderr(format_finding(finding, stderr_wants_colour()));
  }
  if (options_.halt_on_error && std::ranges::count(options_.fail_on, category) > 0) {
    remarks_.halted = true;
    remarks_.notes.emplace_back("--halt-on-error stopped the program");
    conclude();
    _exit(kFindingExitStatus);
  }
}

void Session::tell_journal(Report news) {
  news.coverage = analysis_.coverage();
  news.processes = news.coverage.launches > 0 ? 1 : 0;
  try {
    journal_.add(news);
  } catch (const Error& error) {
    if (!news.findings.empty()) write_to_stderr(fmt::format("streamsan: {}\n", error.what()));
  }
}

void Session::add_note(const std::string& note) {
  remarks_.merge({.notes = {note}});
  tell_journal({.notes = {note}});
}

void Session::add_problem(const std::string& problem) {
  remarks_.merge({.problems = {problem}});
  tell_journal({.problems = {problem}});
}

Report Session::report() const {
  Report report = remarks_;
  report.findings = analysis_.findings();
  report.coverage = analysis_.coverage();
  report.processes = report.coverage.launches > 0 ? 1 : 0;
  return report;
}

void Session::conclude() {
  if (writer_) try_recording([&] { writer_->close(); });
  recording_ = Recording::off;
  writer_.reset();
  if (!saw_cuda_) return;
  try {
    journal_.conclude(report());
  } catch (const Error& error) {
    write_to_stderr(fmt::format("streamsan: {}\n", error.what()));
  }
}

}  // namespace streamsan
