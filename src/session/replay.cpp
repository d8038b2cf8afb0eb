#include "session/replay.h"

#include "analysis/performance/timeline_builder.h"
#include "base/error.h"
#include "base/file.h"
#include "event_file/format.h"
#include "event_file/reader.h"
#include "report/merger.h"
#include "report/text.h"
#include "session/analyses.h"
#include "session/job_results.h"
#include "session/limits.h"

namespace streamsan {
namespace {

// Reads one recording after another.
class Readings {
 public:
  explicit Readings(const Progress& progress) : progress_(progress) {}

  Reading read(const std::string& path, const RaceDetector& analysis,
               const std::function<void(const Event&)>& on_event) try {
    RecordingLimits limits;
    const auto checked = [&](const Event& event) {
      try {
        limits.check(event, analysis);
      } catch (const Error& error) {
        throw Error(path + " is refused: " + error.what());
      }
      on_event(event);
    };
    return read_recording(path, checked, [this, before = bytes_](std::uint64_t bytes) {
      bytes_ = before + bytes;
      if (progress_) progress_(bytes_);
    });
  } catch (const std::bad_alloc&) {
    throw Error(out_of_memory_);
  }

 private:
  const Progress& progress_;
  const Error out_of_memory_{"there is not enough memory to check this recording"};  // made in time
  std::uint64_t bytes_ = 0;
};

}  // namespace

Report replay(const std::vector<std::string>& paths, const Options& options,
              const Progress& progress) {
  const Suppressions suppressions = options.load_suppressions();
  Readings readings(progress);
  ReportMerger merger;
  JobResults job(suppressions);
  for (const std::string& path : paths) {
    const std::size_t process = job.checker.add_process();
    Analyses analyses(options, suppressions, {},
                      [&](const Step& step) { job.checker.handle(process, step); });
    const Reading reading = readings.read(path, analyses.races(), [&](const Event& event) {
      analyses.handle(event);
      const auto* launch = std::get_if<Launched>(&event);
      if (options.log_accesses && launch != nullptr && !launch->accesses.empty()) {
        write_to_stderr(format_launch(*launch, analyses.races().symbols()));
      }
    });
    analyses.finish();
    Report own = analyses.report();
    if (reading.ending == Ending::cut_short) {
      own.note_incomplete(path + " ends early, and was read up to its last whole block");
    }
    const bool seeks_masked = options.fail_on.has(Category::masked);
    if ((options.report_syncs || seeks_masked) &&
        reading.version < format::kFirstVersionWithSyncs) {
      own.syncs_sought = false;
      const bool must_have_them = options.fail_on.has(Category::sync) || seeks_masked;
      (must_have_them ? own.problems : own.notes)
          .push_back(path + " is of a format that holds no syncs: record the program again");
    }
    merger.add(std::move(own));
  }
  merger.add(job.take_rest(true));
  return merger.finish();
}

Timeline replay_timeline(const std::vector<std::string>& paths, const Options& options,
                         const Progress& progress) {
  const Suppressions suppressions = options.load_suppressions();
  Readings readings(progress);
  Timeline timeline;
  for (const std::string& path : paths) {
    TimelineBuilder builder(timeline, suppressions);
    readings.read(path, builder.analysis(), [&](const Event& event) { builder.handle(event); });
    builder.finish();
  }
  align_processes(timeline);
  return timeline;
}

}  // namespace streamsan
