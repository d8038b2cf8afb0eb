// A report as an object, and the formats that it is written in.

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/native_module.h"
#include "report/baseline.h"
#include "report/frames.h"
#include "report/json.h"
#include "report/merger.h"
#include "report/sarif.h"
#include "report/text.h"
#include "session/outcome.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

Report merge_reports(std::vector<Report> reports) {
  ReportMerger merger;
  for (Report& report : reports) merger.add(std::move(report));
  return merger.finish();
}

void fill_sources(Report& report, const std::function<std::string(Path, unsigned)>& source_at) {
  for_each_frame(report, [&](Frame& frame) {
    if (!frame.internal && frame.source.empty())
      frame.source = source_at(Path{frame.file}, frame.line);
  });
}

std::vector<std::string> rules_to_accept(const Report& report, const Path& root,
                                         const std::optional<Path>& known) {
  return new_rules_for(report, known ? Suppressions::load(*known) : Suppressions(), root);
}

void bind_findings(nb::module_& module) {
  nb::class_<Finding>(module, "Finding")
      .def_prop_ro("is_race", [](const Finding& self) { return self.kind == Kind::race; })
      .def_prop_ro("is_sync", [](const Finding& self) { return self.kind == Kind::sync; });
}

void bind_fields(nb::class_<Report>& report) {
  report.def_rw("findings", &Report::findings, nb::for_getter(nb::rv_policy::copy))
      .def_rw("notes", &Report::notes)
      .def_prop_ro("has_only_possible_races",
                   [](const Report& self) {
                     const auto count = [&](const char* title) {
                       return std::ranges::count(self.findings, title, title_of);
                     };
                     return count("race") == 0 && count("possible race") > 0;
                   })
      .def_prop_ro("can_be_provoked",
                   [](const Report& self) { return !provocations_for(self.findings).empty(); })
      .def_rw("problems", &Report::problems)
      .def_prop_rw("incomplete", &Report::reasons_incomplete,
                   [](Report& self, std::vector<std::string> reasons) {
                     self.incomplete = std::move(reasons);
                   })
      .def_rw("processes", &Report::processes)
      .def_ro("halted", &Report::halted)
      .def_prop_ro("has_mismatch",
                   [](const Report& own) {
                     return std::ranges::count(own.findings, Category::mismatch, &category_of) > 0;
                   })
      .def_rw("syncs_sought", &Report::syncs_sought)
      .def("copy", [](const Report& self) { return self; })
      .def("fill_sources", &fill_sources, "source_at"_a,
           "Ask `source_at(file, line)` for the program's lines whose text is unknown.");
  report.def_static("merge", &merge_reports, "reports"_a);
}

void bind_verdict(nb::class_<Report>& report) {
  report
      .def(
          "use_fail_on", [](Report& self, const Options& of) { self.set_fail_on(of.fail_on); },
          "options"_a)
      .def("failing_findings", &Report::failing_findings)
      .def("conclude_run", &conclude_run, "options"_a)
      .def("fails_run", &fails_run, "options"_a)
      .def("exit_status", &exit_status_of, "options"_a, "has_lost_finding"_a);
}

void bind_formats(nb::class_<Report>& report) {
  report
      .def_static(
          "from_json", [](const std::string& text) { return report_from_json(text); }, "text"_a)
      .def("to_json", [](const Report& self) { return to_json(self); })
      .def("to_indented_json", &to_indented_json)
      .def(
          "to_sarif",
          [](const Report& self, const Path& root) {
            return to_sarif(self, root, STREAMSAN_VERSION);
          },
          "root"_a)
      .def("format_findings", &format_findings, "colour"_a = false)
      .def("format_summary", &format_summary, "colour"_a = false)
      .def("rules_to_accept", &rules_to_accept, "root"_a, "known"_a.none(),
           "Return the suppressions that accept the findings, but for those of the file `known`.");
}

}  // namespace

void bind_report(nb::module_& module) {
  module.attr("FINDING_STATUS") = kFindingExitStatus;
  module.attr("FAILURE_STATUS") = kFailureExitStatus;
  module.def("stderr_wants_colour", &stderr_wants_colour);
  bind_findings(module);
  nb::class_<Report> report(module, "Report", "Its lists are copies: assign to change one.");
  bind_fields(report);
  bind_verdict(report);
  bind_formats(report);
}

}  // namespace streamsan::python
