#include "recorder/analyses.h"

namespace streamsan {

Analyses::Analyses(const Options& options, Suppressions suppressions,
                   const FindingLog::Listener& listener)
    : races_(std::move(suppressions), listener),
      allows_explicit_syncs_(options.allow_explicit_syncs) {
  if (options.report_syncs) syncs_.emplace(races_.symbols(), races_.log().suppressions(), listener);
}

Report Analyses::totals() const {
  Report report{.coverage = races_.coverage(), .syncs_sought = syncs_.has_value()};
  if (syncs_) report.coverage.suppressed += syncs_->suppressed();
  report.processes = report.coverage.launches > 0 ? 1 : 0;
  report.used_suppressions = races_.log().suppressions().used_rules();
  return report;
}

Report Analyses::report() const {
  Report report = totals();
  report.findings = races_.findings();
  if (syncs_) report.merge({.findings = syncs_->findings()});
  return report;
}

}  // namespace streamsan
