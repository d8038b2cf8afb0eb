#include "session/analyses.h"

#include "analysis/findings/diagnosis.h"

namespace streamsan {

Analyses::Analyses(const Options& options, Suppressions suppressions, Listener listener,
                   StepSink steps)
    : listener_(std::move(listener)),
      fail_on_(options.fail_on),
      seeks_syncs_(options.report_syncs),
      seeks_explicit_syncs_(options.report_syncs && !options.allow_explicit_syncs),
      seeks_masked_(options.fail_on.has(Category::masked)),
      races_(std::move(suppressions),
             [this](const Finding& finding) {
               if (listener_) listener_(with_ranks({.findings = {finding}}));
             }),
      tracer_(races_, std::move(steps)) {
  if (listener_)
    races_.log().gaps().on_news(
        [this](const Unchecked& entry) { listener_({.unchecked = {entry}}); });
  if (seeks_syncs_ || seeks_masked_) find_syncs();
}

void Analyses::analyse_any(const Event& event) {
  std::visit([this](const auto& concrete) { analyse(concrete); }, event);
}

void Analyses::find_syncs() {
  if (syncs_) return;
  syncs_.emplace(races_.symbols(), races_.log().suppressions(), seeks_syncs_,
                 [this](Finding sync, bool is_sought) {
                   Report news;
                   add_sync(news, std::move(sync), is_sought);
                   if (listener_) listener_(with_ranks(std::move(news)));
                 });
}

void Analyses::add_note(const std::string& note) {
  constexpr std::size_t kMostNotes = 256;
  if (notes_.size() == kMostNotes || std::ranges::count(notes_, note) > 0) return;
  notes_.push_back(note);
  if (listener_) listener_({.notes = {note}});
}

Report Analyses::with_ranks(Report report) const {
  for (Finding& finding : report.findings) finding.ranks = ranks_;
  for (Finding& finding : report.masked) finding.ranks = ranks_;
  return report;
}

void Analyses::mark_rule_as_used(const HostBlocked& sync) {
  races_.log().suppressions().matches(diagnose(sync, races_.symbols()));
}

void Analyses::add_sync(Report& report, Finding sync, bool is_sought) const {
  (is_sought || seeks_masked_ ? report.findings : report.masked).push_back(std::move(sync));
}

Report Analyses::totals() const {
  Report report{.coverage = races_.coverage(), .syncs_sought = seeks_syncs_, .fail_on = fail_on_};
  if (syncs_) report.coverage.suppressed += syncs_->suppressed_syncs();
  if (seeks_masked_) report.coverage.suppressed += syncs_->suppressed_races();
  report.processes = report.coverage.launches > 0 ? 1 : 0;
  return report;
}

std::vector<std::string> Analyses::take_used_rules(Cursor& cursor) const {
  const std::vector<std::string>& rules = races_.log().suppressions().used_rules();
  const auto news = std::span(rules).subspan(std::exchange(cursor.used_rules, rules.size()));
  return {news.begin(), news.end()};
}

Report Analyses::take_news(Cursor& cursor) const {
  Report news = totals();
  news.coverage = news.coverage - std::exchange(cursor.coverage, news.coverage);
  news.used_suppressions = take_used_rules(cursor);
  const auto take = [](const auto& entries, Gains& gains, auto& taken) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (const std::uint64_t count = gains.take(i, entries[i].count))
        taken.emplace_back(entries[i]).count = count;
    }
  };
  take(races_.findings(), cursor.findings, news.findings);
  take(races_.log().gaps().entries(), cursor.unchecked, news.unchecked);
  news.notes = notes_;
  if (!syncs_) return with_ranks(std::move(news));
  syncs_->take_news(cursor.syncs, [&](Finding sync, bool is_sought) {
    add_sync(news, std::move(sync), is_sought);
  });
  rank_findings(news.findings);
  rank_findings(news.masked);
  return with_ranks(std::move(news));
}

Report Analyses::report() const {
  Cursor start;
  return take_news(start);
}

}  // namespace streamsan
