#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "event_file/writer.h"
#include "session/analyses.h"
#include "session/early_events.h"
#include "session/journal.h"
#include "session/options.h"
#include "session/page_guard.h"
#include "session/step_log.h"

namespace streamsan {

// How far a reader of a session's report has got.
struct Mark {
  std::uint64_t session = 0;  // in another one, it is at the start
  Analyses::Cursor analyses;
  std::uint64_t failures = 0;
  std::size_t mismatches = 0;
};

// Where events go: to the recording and the analysis, and from there to stderr and the journal.
// Not thread-safe: see EventChannel.
class Session {
 public:
  // Throws Error if the suppressions cannot be read.
  explicit Session(Options options, PageGuard* guard = nullptr);

  // An event that cannot be handled is counted as dropped.
  template <class Concrete>
  void handle(const ClockRead& sender, const Concrete& event) noexcept {
    try {
      if (sender.thread != sender_ || sender.time != 0) [[unlikely]]
        note_sender(sender);
      if constexpr (kIsOneOf<Concrete, MemoryShared, EventShared>) is_sharing_ = true;
      if constexpr (kIsSeenByOtherProcesses<Concrete>) {
        if (is_sharing_) [[unlikely]]
          read_time();
      }
      emit(event);
      if constexpr (std::is_same_v<Concrete, MemoryShared>) note_if_alone(event);
      if (steps_.has_news()) [[unlikely]]
        write_steps();
    } catch (...) {
      count_dropped_event();
    }
  }
  void handle(const ClockRead& sender, const Event& event) noexcept;

  void add_note(const std::string& note);
  void add_problem(const std::string& problem);
  // For one that was found among the steps of all ranks.
  void add_mismatch(const Finding& finding);
  void add_provocations(const std::vector<Provocation>& news);
  // Ends the recording, and gives the journal the whole report. Launches that still come count as
  // unchecked, since the observers may be gone by then; calling this again tells their number.
  void conclude();

  [[nodiscard]] Report report() const;
  // What has come since the mark, which moves on.
  [[nodiscard]] Report take_news(Mark& mark) const;
  [[nodiscard]] const Journal& journal() const { return journal_; }
  [[nodiscard]] const StepLog& steps() const { return steps_; }
  [[nodiscard]] const Options& options() const { return options_; }
  // For the children that are forked from now on.
  void set_childrens_directory(std::string directory) {
    options_.run_directory = std::move(directory);
  }
  [[nodiscard]] bool saw_cuda() const { return saw_cuda_; }
  [[nodiscard]] bool is_concluded() const { return launches_at_conclusion_.has_value(); }
  RaceDetector& detector() { return analyses_.races(); }

  // Opens the recording. Files appear only in the processes that use CUDA.
  void note_cuda_use();

 private:
  enum class WriterState : std::uint8_t { off, waiting, on };

  template <class Concrete>
  static constexpr bool kIsSeenByOtherProcesses =
      kIsOneOf<Concrete, MemoryShared, EventShared, Launched, GraphLaunched, CollectiveLaunched,
               EventRecorded, EventWaited, SyncBegan, SyncEnded>;

  template <class Concrete>
  void emit(const Concrete& event) {
    if (writer_state_ != WriterState::off) [[unlikely]]
      record(event);
    analyses_.handle(event);
    if (prompt_detector_) [[unlikely]]
      prompt_detector_->handle(event);
    if constexpr (std::is_same_v<Concrete, Launched>) after_launch(event);
    if constexpr (std::is_same_v<Concrete, GraphLaunched>) count_launch(event.source);
    if constexpr (kIsOneOf<Concrete, Launched, GraphLaunched>) {
      if (guards_pages_) [[unlikely]]
        guard_pages(event, event.source);
    } else if constexpr (kIsOneOf<Concrete, SyncEnded, HostFunctionBegan>) {
      if (guards_pages_) guard_pages(event, {});
    } else if constexpr (std::is_same_v<Concrete, PointerExported>) {
      guards_pages_ = true;
      guard_pages(event, {.stack = event.stack});
    }
  }
  void note_sender(const ClockRead& sender);
  void read_time();
  void note_if_alone(const MemoryShared& event);
  void write_steps();
  void count_dropped_event() noexcept;
  void guard_pages(const Event& event, const Source& source);
  void record(const Event& event);
  template <class Action>
  void try_recording(Action&& action);
  void after_launch(const Launched& launch);
  void count_launch(const Source& source);
  void announce(Report news);
  void print(const Finding& finding) const;
  void tell_journal(Report news);

  static inline std::atomic<std::uint64_t> instances_{0};

  std::uint64_t serial_ = ++instances_;
  Options options_;
  StepLog steps_;
  Analyses analyses_;
  Journal journal_;
  Analyses::Cursor journaled_;  // only its used rules
  PageGuard* guard_;
  // The guards cannot wait for measurements, as the analyses do. Its findings are not used.
  std::unique_ptr<RaceDetector> prompt_detector_;
  bool guards_pages_ = options_.guard_host;
  ThreadId sender_{};  // of the latest event
  WriterState writer_state_;
  EarlyEvents early_events_;
  std::optional<RecordingWriter> writer_;
  std::vector<Finding> mismatches_;
  std::vector<Provocation> provocations_;
  bool is_sharing_ = false;
  Report remarks_;  // the notes and problems
  std::uint64_t launches_ = 0;
  std::optional<std::uint64_t> launches_at_conclusion_;
  std::uint64_t late_launches_ = 0;
  CallId last_logged_call_{};
  bool saw_cuda_ = false;
};

}  // namespace streamsan
