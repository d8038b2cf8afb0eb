#include "session/journal_reader.h"

#include <fmt/format.h>

#include <filesystem>
#include <ranges>
#include <utility>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "report/json.h"
#include "report/merger.h"
#include "report/text.h"
#include "session/run_files.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxJournalBytes = 4ULL << 30;
// From sitecustomize, in a process that cannot load streamsan.
constexpr std::string_view kUncheckedSuffix = ".unchecked";

Report report_of_loss(std::string problem) {
  return {.coverage = {.failures = 1},
          .problems = {std::move(problem)},
          .incomplete = {"results were lost"}};
}

}  // namespace

JournalReader::JournalReader(std::string directory, const Options& options)
    : directory_(std::move(directory)),
      ledger_(Ledger::create(directory_), &Ledger::unmap),
      steps_(directory_),
      job_(options.load_suppressions()) {}

void JournalReader::read_steps() {
  // A step is written a moment after its time is read.
  constexpr std::uint64_t kLongestDelay = 5'000'000'000;
  const std::uint64_t told_until = std::max(steady_nanoseconds(), kLongestDelay) - kLongestDelay;
  for (bool is_all = false; !is_all;) {
    try {
      is_all = steps_.read_into(job_.checker);
      between_processes_.merge(job_.take_news(is_all ? told_until : 0));
    } catch (const Error& error) {
      between_processes_.merge(report_of_loss(error.what()));
    }
  }
}

void JournalReader::follow() {
  read_steps();
  write_to_stderr(format_findings(unprinted(between_processes_), stderr_wants_colour()));
}

JournalReader::Reading JournalReader::read(const std::string& path) {
  std::string text = File::open(path).read_all(kMaxJournalBytes);
  Reading reading{text.size()};
  text.erase(text.rfind('\n') + 1);  // a killed process can leave half a line
  const std::vector<std::string_view> lines = split_lines(text);
  std::vector<Report> entries;  // the latest first
  bool is_damaged = false;
  for (auto line = lines.rbegin(); line != lines.rend() && !reading.is_concluded; ++line) {
    if (line->empty()) continue;
    try {
      entries.push_back(report_from_json(line->substr(1)));
      reading.is_concluded = line->front() == Journal::kConclusion;
    } catch (const Error&) {
      is_damaged = true;
    }
  }
  ReportMerger merger;
  for (Report& entry : std::views::reverse(entries)) {
    if (&entry != entries.data()) {  // each has the totals so far
      entry.coverage = {};
      entry.processes = 0;
    }
    merger.add(std::move(entry));
  }
  if (is_damaged) merger.add(report_of_loss("a part of a process's results is unreadable"));
  reading.report = merger.finish();
  return reading;
}

Report JournalReader::take_losses() {
  const std::uint32_t losses = ledger_->losses;
  if (losses <= std::exchange(losses_, losses)) return {};
  return report_of_loss(fmt::format("{} could not write all results to {}: {}",
                                    counted(losses, "process", "processes"), directory_,
                                    std::generic_category().message(ledger_->error)));
}

Report JournalReader::take_news(bool run_has_ended) {
  ReportMerger merger;
  merger.add(take_losses());
  const std::uint32_t begun = ledger_->journals;  // before listing, since more may begin
  const std::vector<std::string> paths = files_in(directory_, Journal::kSuffix);
  for (const std::string& path : paths) {
    Reading& known = readings_[path];
    if (known.is_abandoned) continue;
    // Asked first, so that a process that concludes and ends meanwhile is not taken for killed.
    const bool has_ended =
        !known.is_concluded && (run_has_ended || !process_lives(writer_of(path)));
    std::error_code gone;
    try {
      if (std::filesystem::file_size(path, gone) != known.bytes) {
        const Reading earlier = std::exchange(known, read(path));
        merger.add(known.report.since(earlier.report));
      }
    } catch (const Error& error) {
      merger.add(report_of_loss(error.what()));
    }
    known.is_abandoned = has_ended && !known.is_concluded;
    if (!known.is_abandoned) continue;
    Report ending;
    ending.note_incomplete(
        "a process ended abruptly or still runs, so the counts are lower bounds");
    merger.add(std::move(ending));
  }

  // Without the ledger, a later process could tell nothing at all.
  std::error_code gone;
  const std::uint32_t missing =
      begun - std::min<std::uint32_t>(begun, paths.size()) +
      (std::filesystem::exists(Ledger::path_in(directory_), gone) ? 0 : 1);
  if (missing > std::exchange(missing_, missing))
    merger.add(report_of_loss("results were lost, as files were removed from " + directory_));
  for (const std::string& path : files_in(directory_, kUncheckedSuffix)) {
    if (unchecked_.insert(path).second)
      merger.add({.problems = {File::open(path).read_all(kMaxJournalBytes)}});
  }
  Report news = merger.finish();
  read_steps();
  if (run_has_ended || !steps_.has_other_writers()) {
    const bool has_mismatch = std::ranges::count(news.findings, Kind::mismatch, &Finding::kind) > 0;
    between_processes_.merge(job_.take_rest(!has_mismatch));
  }
  news.merge(std::exchange(between_processes_, {}));
  if (run_has_ended && has_failed() && !news.fails())
    news.merge(report_of_loss("the lost results hold something that --fail-on selects"));
  return news;
}

Report JournalReader::unprinted(Report report) const {
  std::erase_if(report.findings, [&](const Finding& finding) {
    return finding.kind != Kind::sync &&
           !Journal::claim_in(directory_, Journal::printing_of(finding));
  });
  return report;
}

std::vector<std::string> JournalReader::recordings() const {
  return files_in(directory_, Journal::kRecordingSuffix);
}

}  // namespace streamsan
