#include "recorder/replay.h"

#include "core/file.h"
#include "recorder/analyses.h"
#include "recording/format.h"
#include "recording/reader.h"
#include "report/text.h"
#include "report/timeline_builder.h"

namespace streamsan {
namespace {

// Reads one recording after another.
class Readings {
 public:
  explicit Readings(const Progress& progress) : progress_(progress) {}

  Reading read(const std::string& path, const std::function<void(const Event&)>& on_event) {
    return read_recording(path, on_event, [this, before = bytes_](std::uint64_t bytes) {
      bytes_ = before + bytes;
      if (progress_) progress_(bytes_);
    });
  }

 private:
  const Progress& progress_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

Report replay(const std::vector<std::string>& paths, const Options& options,
              const Progress& progress) {
  const Suppressions suppressions = options.load_suppressions();
  Readings readings(progress);
  Report report;
  for (const std::string& path : paths) {
    Analyses analyses(options, suppressions);
    const Reading reading = readings.read(path, [&](const Event& event) {
      analyses.handle(event);
      const auto* launch = std::get_if<Launched>(&event);
      if (options.log_accesses && launch != nullptr && !launch->accesses.empty()) {
        write_to_stderr(format_launch(*launch, analyses.races().symbols()));
      }
    });
    Report own = analyses.report();
    if (reading.ending == Ending::cut_short) {
      own.notes.push_back(path + " ends early, and was read up to its last whole block");
    }
    if (options.report_syncs && reading.version < format::kFirstVersionWithSyncs) {
      own.syncs_sought = false;
      const bool must_have_them = std::ranges::count(options.fail_on, Category::sync) > 0;
      (must_have_them ? own.problems : own.notes)
          .push_back(path + " is of a format that holds no syncs: record the program again");
    }
    report.merge(own);
  }
  return report;
}

Timeline replay_timeline(const std::vector<std::string>& paths, const Options& options,
                         const Progress& progress) {
  const Suppressions suppressions = options.load_suppressions();
  Readings readings(progress);
  Timeline timeline;
  for (const std::string& path : paths) {
    TimelineBuilder builder(timeline, suppressions);
    readings.read(path, [&](const Event& event) { builder.handle(event); });
    builder.finish();
  }
  align_processes(timeline);
  return timeline;
}

}  // namespace streamsan
