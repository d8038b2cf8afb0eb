#include "recorder/replay.h"

#include "core/analysis.h"
#include "core/file.h"
#include "recording/reader.h"
#include "report/text.h"

namespace streamsan {

Report replay(const std::string& path, const Suppressions& suppressions, bool log_accesses) {
  Analysis analysis(suppressions);
  const Ending ending = read_recording(path, [&](const Event& event) {
    analysis.handle(event);
    const auto* launch = std::get_if<Launched>(&event);
    if (log_accesses && launch != nullptr && !launch->accesses.empty()) {
      write_to_stderr(format_launch(*launch, analysis.symbols()));
    }
  });
  Report report{.findings = analysis.findings(), .coverage = analysis.coverage()};
  report.processes = report.coverage.launches > 0 ? 1 : 0;
  if (ending == Ending::cut_short) {
    report.notes.push_back(path + " ends early, and was read up to its last whole block");
  }
  return report;
}

}  // namespace streamsan
