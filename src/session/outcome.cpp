#include "session/outcome.h"

#include <fmt/format.h>

#include <unordered_set>

#include "base/error.h"

namespace streamsan {
namespace {

bool accepts_findings(const Options& options) { return !options.write_suppressions.empty(); }

// A rule for what was not sought had no chance to be used.
std::vector<std::string> unused_rules(const Report& report, const Suppressions& suppressions) {
  // The used rules may have come through a journal, which holds only UTF-8.
  std::unordered_set<std::string> used;
  for (const std::string& rule : report.used_suppressions) used.insert(valid_utf8(rule));
  std::vector<std::string> rules = suppressions.all_rules();
  std::erase_if(rules, [&](const std::string& rule) {
    return used.contains(valid_utf8(rule)) || (rule.starts_with("sync:") && !report.syncs_sought) ||
           (rule.starts_with("masked:") && !report.fail_on.has(Category::masked));
  });
  return rules;
}

}  // namespace

void conclude_run(Report& report, const Options& options) {
  report.set_fail_on(options.fail_on);
  try {
    report.unused_suppressions = unused_rules(report, options.load_suppressions());
  } catch (const Error& error) {  // the program has changed the file
    report.add_problem(error.what());
  }
  const std::uint64_t checked =
      report.coverage.launches - report.coverage.launches_with_unknown_accesses;
  if (checked < options.min_launches) {
    report.add_problem(fmt::format("{} launches were checked, but --min-launches is {}", checked,
                                   options.min_launches));
  }
  if (accepts_findings(options))
    report.notes.push_back("these findings are accepted in " + options.write_suppressions);
}

bool fails_run(const Report& report, const Options& options) {
  return report.fails() && !accepts_findings(options);
}

int exit_status_of(const Report& report, const Options& options, bool has_lost_finding) {
  if ((report.fails() || has_lost_finding) && !accepts_findings(options)) return kFindingExitStatus;
  return report.problems.empty() ? 0 : kFailureExitStatus;
}

}  // namespace streamsan
