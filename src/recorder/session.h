#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recorder/analyses.h"
#include "recorder/journal.h"
#include "recorder/options.h"
#include "recording/writer.h"

namespace streamsan {

// Where events go: to the recording and the analysis, and from there to stderr and the journal.
// Not thread-safe.
class Session {
 public:
  // Throws Error if the suppressions cannot be read.
  explicit Session(Options options);

  template <class Concrete>
  void emit(const Concrete& event) {
    if (recording_ != Recording::off) record(event);
    analyses_.handle(event);
    if constexpr (std::is_same_v<Concrete, Launched>) after_launch(event);
    if constexpr (std::is_same_v<Concrete, GraphLaunched>) count_launch();
  }

  void add_note(const std::string& note);
  void add_problem(const std::string& problem);
  // Ends the recording and the journal.
  void conclude();

  [[nodiscard]] Report report() const;
  [[nodiscard]] const Options& options() const { return options_; }
  // For the children that are forked from now on.
  void set_childrens_directory(std::string directory) {
    options_.run_directory = std::move(directory);
  }
  [[nodiscard]] bool saw_cuda() const { return saw_cuda_; }
  Analysis& analysis() { return analyses_.races(); }

  // Opens the recording. Files appear only in the processes that use CUDA.
  void note_cuda_use();

 private:
  enum class Recording : std::uint8_t { off, waiting, on };

  void record(const Event& event);
  template <class Action>
  void try_recording(Action&& action);
  void after_launch(const Launched& launch);
  void count_launch();
  void announce(const Finding& finding);
  void tell_journal(const Report& news);

  Options options_;
  Analyses analyses_;
  Journal journal_;
  Recording recording_;
  std::vector<Event> early_events_;
  std::optional<RecordingWriter> writer_;
  Report remarks_;  // the notes and problems
  std::uint64_t launches_ = 0;
  CallId last_logged_call_{};
  bool saw_cuda_ = false;
};

}  // namespace streamsan
