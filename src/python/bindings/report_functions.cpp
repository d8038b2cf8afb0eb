// Reports cross the boundary as JSON.

#include <array>
#include <utility>

#include "capture/results.h"
#include "event_file/writer.h"
#include "python/bindings/binding.h"
#include "python/bindings/native_functions.h"
#include "report/baseline.h"
#include "report/html.h"
#include "report/json.h"
#include "report/merger.h"
#include "report/sarif.h"
#include "report/text.h"
#include "report/trace.h"
#include "session/journal_reader.h"
#include "session/replay.h"

namespace streamsan::python {
namespace {

using HeldMark = std::shared_ptr<Mark>;

template <class Value>
Value& only_argument(PyObject* arguments) {
  PyObject* capsule = nullptr;
  parse(arguments, "O", &capsule);
  return content_of<Value>(capsule);
}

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
    function("prepare_journals",
             [](PyObject* arguments) {
               return capsule(std::make_unique<JournalReader>(path_argument(arguments)));
             }),
    function("read_journals",
             [](PyObject* arguments) {
               PyObject* journals = nullptr;
               int run_has_ended = 0;
               parse(arguments, "Op", &journals, &run_has_ended);
               return text(
                   to_json(content_of<JournalReader>(journals).take_news(run_has_ended != 0)));
             }),
    function("run_has_failed",
             [](PyObject* arguments) {
               return PyBool_FromLong(only_argument<JournalReader>(arguments).has_failed() ? 1 : 0);
             }),
    function("recordings_of_run",
             [](PyObject* arguments) {
               return list_of(only_argument<JournalReader>(arguments).recordings(), &path_text);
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
               PyObject* known = Py_None;
               parse(arguments, "sO|O", &json, &root, &known);
               return list_of(new_rules_for(report_from_json(json),
                                            known != Py_None ? Suppressions::load(path_of(known))
                                                             : Suppressions(),
                                            path_of(root)),
                              &text);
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
               ReportMerger merger;
               for_each_item(arguments, [&](PyObject* json) {
                 const char* utf8 = PyUnicode_AsUTF8(json);
                 if (utf8 == nullptr) throw PythonError{};
                 merger.add(report_from_json(utf8));
               });
               return text(to_json(merger.finish()));
             }),
    // A mark stays here, so that only what is new costs any JSON.
    function("mark_at_start",
             [](PyObject*) { return capsule(std::make_unique<HeldMark>(new_mark())); }),
    function("mark_at_present",
             [](PyObject*) {
               auto mark = std::make_unique<HeldMark>(new_mark());
               take_news(**mark);
               return capsule(std::move(mark));
             }),
    function("take_news",
             [](PyObject* arguments) {
               return text(to_json(take_news(*only_argument<HeldMark>(arguments))));
             }),
    function("format_report",
             [](PyObject* arguments) {
               const char* json = nullptr;
               int with_findings = 0;
               int for_stderr = 0;
               PyObject* journals = Py_None;
               parse(arguments, "spp|O", &json, &with_findings, &for_stderr, &journals);
               Report report = report_from_json(json);
               const bool colour = for_stderr != 0 && stderr_wants_colour();
               const std::string summary = format_summary(report, colour);
               if (with_findings == 0) return text(summary);
               if (journals != Py_None)
                 report = content_of<JournalReader>(journals).unprinted(std::move(report));
               return text(format_findings(report, colour) + summary);
             }),
    PyMethodDef{},
};

}  // namespace

PyMethodDef* report_functions() { return report_methods.data(); }

}  // namespace streamsan::python
