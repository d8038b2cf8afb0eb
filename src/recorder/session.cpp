#include "recorder/session.h"

#include <fmt/format.h>
#include <unistd.h>

#include <bit>

#include "core/error.h"
#include "report/text.h"

namespace streamsan {

Session::Session(Options options)
    : options_(std::move(options)),
      analyses_(options_, options_.load_suppressions(),
                [this](const Finding& finding) { announce(finding); }),
      journal_(options_.run_directory),
      recording_(options_.record.empty() && !options_.timeline ? Recording::off
                                                               : Recording::waiting) {
  emit(ProcessDescribed{static_cast<std::uint32_t>(getpid()), options_.virtual_devices > 0});
  if (options_.timeline)
    emit(TimingBegan{static_cast<std::uint32_t>(getpid()), options_.virtual_devices == 0});
}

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
    if (!path.empty() && !journal_.claim("recording")) {
      path += fmt::format(".{}", getpid());
      add_note("another process was recorded to " + path);
    }
    writer_.emplace(journal_.enlist_recording(path));
    recording_ = Recording::on;
    for (const Event& event : std::exchange(early_events_, {})) writer_->write(event);
  });
}

void Session::record(const Event& event) {
  if (recording_ == Recording::on) {
    try_recording([&] { writer_->write(event); });
    return;
  }
  // A process that never uses CUDA must not pile these up.
  const bool can_go = std::visit(
      []<class Concrete>(const Concrete&) {
        return kIsOneOf<Concrete, HostAccessed, ClockRead, OpBegan, OpEnded>;
      },
      event);
  if (!can_go) early_events_.push_back(event);
}

void Session::after_launch(const Launched& launch) {
  count_launch();
  if (!options_.log_accesses) return;
  const bool repeats_call = is_set(launch.call) && launch.call == last_logged_call_;
  last_logged_call_ = launch.call;
  if (!repeats_call || !launch.accesses.empty()) {
    write_to_stderr(format_launch(launch, analysis().symbols()));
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
  const bool halts = options_.halt_on_error && std::ranges::count(options_.fail_on, category) > 0;
  // Syncs are ranked at the end.
  if (options_.print_findings && (category != Category::sync || halts) &&
      journal_.claim(fmt::format("{}{}", name_of(category), fold_key(finding)))) {
    write_to_stderr(format_finding(finding, stderr_wants_colour()));
  }
  if (halts) {
    remarks_.halted = true;
    remarks_.notes.emplace_back("--halt-on-error stopped the program");
    conclude();
    _exit(kFindingExitStatus);
  }
}

void Session::tell_journal(const Report& news) {
  Report entry = analyses_.totals();
  entry.merge(news);
  entry.coverage.failures = remarks_.coverage.failures;
  try {
    journal_.add(entry);
  } catch (const Error& error) {
    if (!news.findings.empty()) write_to_stderr(fmt::format("streamsan: {}\n", error.what()));
  }
}

void Session::add_note(const std::string& note) {
  remarks_.merge({.notes = {note}});
  tell_journal({.notes = {note}});
}

void Session::add_problem(const std::string& problem) {
  std::erase(remarks_.problems, problem);  // the latest goes last
  remarks_.merge({.coverage = {.failures = 1}, .problems = {problem}});
  tell_journal({.problems = {problem}});
}

Report Session::report() const {
  Report report = analyses_.report();
  report.merge(remarks_);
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
