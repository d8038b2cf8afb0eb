#include "report/frames.h"

namespace streamsan {

void for_each_frame(Report& report, const std::function<void(Frame&)>& visit) {
  const auto visit_stack = [&](Stack& stack) {
    for (Frame& frame : stack) visit(frame);
  };
  const auto visit_sites = [&](std::vector<AccessSite>& sites) {
    for (AccessSite& site : sites) {
      visit_stack(site.stack);
      visit_stack(site.origin_stack);
    }
  };
  for (std::vector<Finding>* findings : {&report.findings, &report.masked}) {
    for (Finding& finding : *findings) {
      visit_sites(finding.parties);
      if (finding.memory) {
        visit_stack(finding.memory->allocated_at);
        visit_stack(finding.memory->freed_at);
      }
      for (LetteredStream& stream : finding.streams) visit_stack(stream.stack);
      for (Remedy& remedy : finding.remedies) visit(remedy.before);
      for (RelatedRace& race : finding.related) visit_sites(race.parties);
      for (PreventedRace& race : finding.prevented) visit_sites(race.parties);
    }
  }
  for (Unchecked& entry : report.unchecked) visit_stack(entry.stack);
}

}  // namespace streamsan
