#include "session/replay.h"

#include "analysis/performance/thinning/thinner.h"
#include "analysis/performance/timeline_builder.h"
#include "analysis/performance/timeline_collector.h"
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

  void draw(const std::string& path, TimelineSink& sink, const Suppressions& suppressions,
            TimelineBuilder::Limits limits) {
    TimelineBuilder builder(sink, suppressions, limits);
    read(path, builder.analysis(), [&](const Event& event) { builder.handle(event); });
    builder.finish();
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
    const std::size_t room =
        Timeline::kMaxSlices - std::min(Timeline::kMaxSlices, timeline.slices.size());
    TimelineCollector collector(timeline);
    readings.draw(path, collector, suppressions, {.slices = room});
  }
  align_processes(timeline);
  return timeline;
}

// A race's earlier side is known only long after it, so each recording is read twice.
Timeline replay_thinned_timeline(const std::vector<std::string>& paths, const Options& options,
                                 const Progress& progress) {
  // Several of CUPTI's buffers, each of which brings the times of some 20,000 kernels.
  constexpr TimelineBuilder::Limits kLimits{.horizon = 1 << 18};
  const Suppressions suppressions = options.load_suppressions();
  const Progress halved = [&](std::uint64_t bytes) {
    if (progress) progress(bytes / 2);
  };
  Readings readings(halved);
  std::vector<thinning::Survey> surveys(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    thinning::Surveyor surveyor(surveys[i], paths.size());
    readings.draw(paths[i], surveyor, suppressions, kLimits);
  }
  std::vector<thinning::Plan> plans = thinning::make_plans(surveys);
  Timeline timeline;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    thinning::Thinner thinner(timeline, std::move(plans[i]));
    readings.draw(paths[i], thinner, suppressions, kLimits);
  }
  align_processes(timeline);
  return timeline;
}

}  // namespace streamsan
