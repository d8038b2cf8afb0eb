#include "session/fix_replay.h"

#include "analysis/fix_trial.h"
#include "analysis/measured_launches.h"
#include "analysis/race_detector.h"
#include "base/error.h"
#include "event_file/reader.h"
#include "session/limits.h"

namespace streamsan {
namespace {

// The work of all replays is bounded to a few seconds beyond the first one.
constexpr std::uint64_t kMostReplayedEvents = 20'000'000;
constexpr std::uint64_t kEventsPerReplay = 100'000;
constexpr std::uint64_t kEventsPerFinding = 1'000;

bool still_has(const std::vector<Finding>& findings, const Finding& sought) {
  const std::string key = fold_key(sought);
  const std::string lines = fold_key(sought.parties);
  const auto has_lines = [&](const auto& race) { return fold_key(race.parties) == lines; };
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return fold_key(finding) == key || has_lines(finding) ||
           std::ranges::any_of(finding.related, has_lines);
  });
}

class FixReplayer {
 public:
  FixReplayer(const Options& options, const Progress& progress)
      : suppressions_(options.load_suppressions()), progress_(progress) {}

  [[nodiscard]] bool is_spent() const { return events_ >= kMostReplayedEvents; }

  // It must end the race in each process.
  Fix::Replay replay(const Finding& finding, const Fix& fix,
                     const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      if (const Fix::Replay outcome = replay_one(finding, fix, path);
          outcome != Fix::Replay::ends_race)
        return outcome;
    }
    return Fix::Replay::ends_race;
  }

 private:
  Fix::Replay replay_one(const Finding& finding, const Fix& fix, const std::string& path) {
    RaceDetector detector(suppressions_, {});
    MeasuredLaunches measured(detector, [&](const Event& event) { detector.handle(event); });
    FixTrial::Sink analyse = [&](const Event& event) {
      std::visit(
          [&](const auto& each) {
            measured.wants(each) ? measured.take(each) : detector.handle(each);
          },
          event);
    };
    std::optional<FixTrial> reverse;
    if (const Fix& last = finding.fixes.back();
        last.is_for_reverse && FixTrial::can_try(finding, last)) {
      FixTrial& second = reverse.emplace(finding, last, analyse);
      analyse = [&second](const Event& event) { second.handle(event); };
    }
    FixTrial trial(finding, fix, analyse);
    RecordingLimits limits;
    read_recording(
        path,
        [&](const Event& event) {
          limits.check(event, detector);
          trial.handle(event);
        },
        [&](std::uint64_t bytes) {
          if (progress_) progress_(bytes);
        });
    measured.give_up();
    events_ +=
        kEventsPerReplay + detector.sequence() + kEventsPerFinding * detector.findings().size();
    if (!still_has(detector.findings(), finding)) return Fix::Replay::ends_race;
    const bool is_ambiguous = trial.is_ambiguous() || (reverse && reverse->is_ambiguous());
    return is_ambiguous ? Fix::Replay::not_tried : Fix::Replay::race_remains;
  }

  Suppressions suppressions_;
  const Progress& progress_;
  std::uint64_t events_ = 0;
};

void note_outcome(Finding& finding, Fix& fix, Fix::Replay outcome) {
  const bool remains = outcome == Fix::Replay::race_remains;
  fix.replay = outcome;
  finding.fix = format_fixes(finding.fixes);
  std::erase_if(finding.remedies, [&](const Remedy& remedy) {
    return remains && (remedy.action == Remedy::Action::record_stream) ==
                          (fix.action == Fix::Action::record_stream);
  });
}

}  // namespace

void replay_fixes(Report& report, const std::vector<std::string>& paths, const Options& options,
                  const Progress& progress) try {
  if (paths.empty()) return;
  FixReplayer replayer(options, progress);
  for (Finding& finding : report.findings) {
    for (Fix& fix : finding.fixes) {
      if (replayer.is_spent()) return;
      if (fix.is_for_reverse || !FixTrial::can_try(finding, fix)) continue;
      note_outcome(finding, fix, replayer.replay(finding, fix, paths));
    }
  }
} catch (const Error& error) {
  report.notes.push_back(std::string("the fixes were not replayed: ") + error.what());
}

}  // namespace streamsan
