// Reports cross the boundary as JSON.

#include <array>
#include <utility>

#include "python/binding.h"
#include "python/native_functions.h"
#include "recorder/control.h"
#include "recorder/journal.h"
#include "recorder/replay.h"
#include "recording/writer.h"
#include "report/html.h"
#include "report/json.h"
#include "report/sarif.h"
#include "report/text.h"
#include "report/trace.h"

namespace streamsan::python {
namespace {

std::vector<std::string> paths_of(PyObject* sequence) {
  std::vector<std::string> paths;
  for_each_item(sequence, [&](PyObject* path) { paths.push_back(path_of(path)); });
  return paths;
}

// Running Python also lets Ctrl-C through.
Progress progress_of(PyObject* function) {
  return [function](unsigned long long bytes) { own(PyObject_CallFunction(function, "K", bytes)); };
}

std::array report_methods{
    function("collect_journals",
             [](PyObject* arguments) {
               return text(to_json(Journal::collect(path_argument(arguments))));
             }),
    function("recordings_of_run",
             [](PyObject* arguments) {
               return list_of(Journal::recordings(path_argument(arguments)), &path_text);
             }),
    function("replay",
             [](PyObject* arguments) {
               PyObject* paths = nullptr;
               const char* options = nullptr;
               PyObject* progress = nullptr;
               parse(arguments, "OsO", &paths, &options, &progress);
               return text(to_json(
                   replay(paths_of(paths), Options::parse(options), progress_of(progress))));
             }),
    function("replay_timeline",
             [](PyObject* arguments) {
               PyObject* paths = nullptr;
               const char* options = nullptr;
               PyObject* progress = nullptr;
               parse(arguments, "OsO", &paths, &options, &progress);
               return capsule(std::make_unique<Timeline>(replay_timeline(
                   paths_of(paths), Options::parse(options), progress_of(progress))));
             }),
    function("write_trace",
             [](PyObject* arguments) {
               PyObject* path = nullptr;
               PyObject* timeline = nullptr;
               parse(arguments, "OO", &path, &timeline);
               File file = File::create(path_of(path));
               write_trace(content_of<Timeline>(timeline), file);
               return none();
             }),
    function("write_html",
             [](PyObject* arguments) {
               PyObject* path = nullptr;
               PyObject* timeline = nullptr;
               const char* report = nullptr;
               parse(arguments, "OOs", &path, &timeline, &report);
               File file = File::create(path_of(path));
               write_html(report_from_json(report), content_of<Timeline>(timeline), file);
               return none();
             }),
    function("write_empty_recording",
             [](PyObject* arguments) {
               write_empty_recording(path_argument(arguments));
               return none();
             }),
    function("suppression_rules",
             [](PyObject* arguments) {
               return list_of(Suppressions::load(path_argument(arguments)).all_rules(), &text);
             }),
    function("suppressions_for",
             [](PyObject* arguments) {
               const char* json = nullptr;
               PyObject* root = nullptr;
               parse(arguments, "sO", &json, &root);
               std::vector<std::string> rules;
               for (const Finding& finding : report_from_json(json).findings) {
                 rules.push_back(suppression_for(finding, finding.parties, path_of(root)));
                 for (const RelatedRace& race : finding.related) {
                   rules.push_back(
                       suppression_for({.certain = race.certain}, race.parties, path_of(root)));
                 }
               }
               return list_of(rules, &text);
             }),
    function("to_sarif",
             [](PyObject* arguments) {
               const char* json = nullptr;
               PyObject* root = nullptr;
               parse(arguments, "sO", &json, &root);
               return text(to_sarif(report_from_json(json), path_of(root), STREAMSAN_VERSION));
             }),
    function("merge_reports",
             [](PyObject* arguments) {
               Report merged;
               for_each_item(arguments, [&](PyObject* json) {
                 const char* utf8 = PyUnicode_AsUTF8(json);
                 if (utf8 == nullptr) throw PythonError{};
                 merged.merge(report_from_json(utf8));
               });
               return text(to_json(merged));
             }),
    // A mark is a report that stays here, so that only what is new costs any JSON.
    function("mark_at_start", [](PyObject*) { return capsule(std::make_unique<Report>()); }),
    function("mark_at_present",
             [](PyObject*) { return capsule(std::make_unique<Report>(current_report())); }),
    function("take_news",
             [](PyObject* arguments) {
               PyObject* mark = nullptr;
               PyObject* journals = nullptr;
               parse(arguments, "O|O", &mark, &journals);
               auto& known = content_of<Report>(mark);
               const Report earlier =
                   std::exchange(known, journals != nullptr ? Journal::collect(path_of(journals))
                                                            : current_report());
               return text(to_json(known.since(earlier)));
             }),
    function("format_report",
             [](PyObject* arguments) {
               const char* json = nullptr;
               int with_findings = 0;
               int for_stderr = 0;
               parse(arguments, "spp", &json, &with_findings, &for_stderr);
               const Report report = report_from_json(json);
               const bool colour = for_stderr != 0 && stderr_wants_colour();
               std::string formatted;
               for (const Finding& finding : report.findings) {
                 if (with_findings != 0 && finding.kind != Kind::sync)
                   formatted += format_finding(finding, colour);
               }
               return text(formatted + format_summary(report, colour));
             }),
    PyMethodDef{},
};

}  // namespace

PyMethodDef* report_functions() { return report_methods.data(); }

}  // namespace streamsan::python
