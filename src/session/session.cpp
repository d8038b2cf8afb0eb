#include "session/session.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"
#include "report/text.h"

namespace streamsan {
namespace {

// torchrun's variables, which other launchers set too.
ProcessDescribed describe_process(const Options& options) {
  const auto number_in = [](const char* variable) {
    const char* text = std::getenv(variable);
    return static_cast<std::uint32_t>(text != nullptr ? std::strtoul(text, nullptr, 10) : 0);
  };
  utsname system{};
  uname(&system);
  return {static_cast<std::uint32_t>(getpid()), options.virtual_devices > 0, system.nodename,
          number_in("RANK"), number_in("WORLD_SIZE")};
}

}  // namespace

Session::Session(Options options, PageGuard* guard)
    : options_(std::move(options)),
      analyses_(
          options_, options_.load_suppressions(),
          [this](Report news) { announce(std::move(news)); },
          [this](const Step& step) { steps_.add(step); }),
      journal_(options_.run_directory),
      guard_(guard),
      writer_state_(options_.record.empty() && !options_.timeline ? WriterState::off
                                                                  : WriterState::waiting) {
  if (options_.exact && options_.guards) prompt_detector_ = std::make_unique<RaceDetector>();
  emit(describe_process(options_));
  if (options_.timeline)
    emit(TimingBegan{static_cast<std::uint32_t>(getpid()), options_.virtual_devices == 0});
}

// NOLINTNEXTLINE(bugprone-exception-escape): an event always has a value
void Session::handle(const ClockRead& sender, const Event& event) noexcept {
  std::visit([&](const auto& concrete) { handle(sender, concrete); }, event);
}

void Session::note_sender(const ClockRead& sender) {
  if (std::exchange(sender_, sender.thread) != sender.thread) emit(ThreadSwitched{sender_});
  if (sender.time != 0) emit(sender);
}

void Session::read_time() { emit(TimeRead{steady_nanoseconds()}); }

// Only a launcher sees the other processes. A recording may yet be checked with theirs.
void Session::note_if_alone(const MemoryShared& event) {
  if (options_.run_directory.empty()) analyses_.handle(GapNoted{Gap::ipc_memory, event.source});
}

// A job that hangs is ended by a signal, and its recordings must then show where each rank was.
void Session::write_steps() try {
  if (writer_) try_recording([&] { writer_->flush(); });
  steps_.flush(options_.run_directory);
} catch (const Error& error) {
  add_problem(fmt::format("a process is not compared with the others: {}", error.what()));
}

void Session::add_mismatch(const Finding& finding) {
  if (detector().log().suppressions().matches(finding)) return;
  mismatches_.push_back(finding);
  announce({.findings = {finding}});
}

void Session::add_provocations(const std::vector<Provocation>& news) {
  fold(provocations_, news);
  tell_journal({.provoked = news});
}

void Session::count_dropped_event() noexcept try {
  emit(GapNoted{Gap::dropped_event});
} catch (...) {
  write_to_stderr("streamsan: an event was lost\n");
}

void Session::guard_pages(const Event& event, const Source& source) {
  if (guard_ == nullptr) return;
  RaceDetector& prompt = prompt_detector_ ? *prompt_detector_ : detector();
  for (std::size_t left = guard_->follow(event, prompt, options_); left > 0; --left)
    emit(GapNoted{Gap::unguarded_pinned_memory, source});
}

// A full disk stops the recording, not the program.
template <class Action>
void Session::try_recording(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    writer_state_ = WriterState::off;
    writer_.reset();
    add_problem(fmt::format("the recording stopped: {}", error.what()));
  }
}

void Session::note_cuda_use() {
  if (std::exchange(saw_cuda_, true) || writer_state_ != WriterState::waiting) return;
  try_recording([&] {
    std::string path = options_.record;
    if (!path.empty() && !journal_.claim("recording")) {
      path += fmt::format(".{}", getpid());
      add_note("another process was recorded to " + path);
    }
    writer_.emplace(journal_.enlist_recording(path));
    writer_state_ = WriterState::on;
    for (const Event& event : early_events_.take(sender_)) writer_->write(event);
  });
}

void Session::record(const Event& event) {
  if (writer_state_ == WriterState::on) {
    try_recording([&] { writer_->write(event); });
  } else {
    early_events_.add(sender_, event);
  }
}

void Session::after_launch(const Launched& launch) {
  count_launch(launch.source);
  if (!options_.log_accesses) return;
  const bool repeats_call = is_set(launch.call) && launch.call == last_logged_call_;
  last_logged_call_ = launch.call;
  if (!repeats_call || !launch.accesses.empty()) {
    write_to_stderr(format_launch(launch, detector().symbols()));
  }
}

// Keeps the journal's count within a factor of two, in case the process is killed.
void Session::count_launch(const Source& source) {
  ++launches_;
  if (launches_at_conclusion_) {
    analyses_.handle(GapNoted{Gap::after_shutdown, source});
    if (std::has_single_bit(++late_launches_)) conclude();
  } else if (std::has_single_bit(launches_)) {
    tell_journal({});
  }
}

// The launcher prints the findings that nobody has claimed.
void Session::print(const Finding& finding) const {
  if (!options_.print_findings || (journal_.is_kept() && !stderr_is_original())) return;
  const std::string key = Journal::printing_of(finding);
  if (journal_.claim(key) && !write_to_stderr(format_finding(finding, stderr_wants_colour())))
    journal_.give_up_claim(key);
}

void Session::announce(Report news) {
  if (writer_) try_recording([&] { writer_->flush(); });
  news.fail_on = options_.fail_on;
  tell_journal(news);
  const bool halts = options_.halt_on_error && news.fails();
  for (const Finding& finding : news.findings) {
    // A race with the same cause may yet follow, and then the hazard is a part of that.
    if (finding.kind == Kind::hazard && !finding.group.empty() && journal_.is_kept()) continue;
    // Syncs are ranked at the end, and masked races follow there.
    if (finding.kind != Kind::sync || (halts && finding.prevented.empty())) print(finding);
  }
  if (halts) {
    remarks_.halted = true;
    remarks_.note_incomplete("--halt-on-error stopped the program");
    launches_at_conclusion_.reset();
    conclude();
    _exit(kFindingExitStatus);
  }
}

void Session::tell_journal(Report news) {
  if (!journal_.is_kept()) return;
  const Report totals = analyses_.totals();
  news.coverage = totals.coverage;
  news.coverage.failures = remarks_.coverage.failures;
  news.processes = totals.processes;
  news.syncs_sought = totals.syncs_sought;
  news.used_suppressions = analyses_.take_used_rules(journaled_);
  journal_.add(news);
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

Report Session::take_news(Mark& mark) const {
  if (mark.session != serial_) mark = {serial_};
  Report news = analyses_.take_news(mark.analyses);
  Report remarks = remarks_;
  const auto mismatches =
      std::span(mismatches_).subspan(std::exchange(mark.mismatches, mismatches_.size()));
  remarks.findings.assign(mismatches.begin(), mismatches.end());
  remarks.coverage.failures -= std::exchange(mark.failures, remarks.coverage.failures);
  if (remarks.coverage.failures == 0) remarks.problems.clear();
  news.merge(std::move(remarks));
  return news;
}

Report Session::report() const {
  Mark start;
  Report report = take_news(start);
  report.provoked = provocations_;
  return report;
}

void Session::conclude() {
  if (std::exchange(launches_at_conclusion_, launches_) == launches_) return;
  if (!remarks_.halted) analyses_.finish();
  if (writer_) try_recording([&] { writer_->close(); });
  writer_state_ = WriterState::off;
  writer_.reset();
  options_.guard_host = options_.guards = false;  // the handler of their faults may be gone
  if (journal_.is_kept() && (saw_cuda_ || journal_.is_begun())) journal_.conclude(report());
}

}  // namespace streamsan
