// The launcher's side of a run: journals, recordings, and what is drawn from those.

#include <nanobind/stl/function.h>
#include <nanobind/stl/vector.h>

#include "event_file/writer.h"
#include "python/bindings/native_module.h"
#include "report/trace.h"
#include "session/fix_replay.h"
#include "session/journal_reader.h"
#include "session/replay.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

// `progress` runs Python, which also lets Ctrl-C through.
template <auto kReplay>
auto replay_files(const std::vector<Path>& paths, const Options& options,
                  const Progress& progress) {
  return kReplay({paths.begin(), paths.end()}, options, progress);
}

void bind_journals(nb::module_& module) {
  nb::class_<JournalReader>(module, "JournalReader")
      .def(nb::init<Path, const Options&>(), "directory"_a, "options"_a)
      .def("follow", &JournalReader::follow)
      .def("take_news", &JournalReader::take_news, "run_has_ended"_a)
      .def("has_failed", &JournalReader::has_failed)
      .def("unprinted", &JournalReader::unprinted, "report"_a)
      .def("recordings", [](const JournalReader& self) {
        std::vector<Path> paths;
        for (std::string& path : self.recordings()) paths.push_back({std::move(path)});
        return paths;
      });
}

void bind_timeline(nb::module_& module) {
  nb::class_<Timeline>(module, "Timeline")
      .def(
          "write_trace",
          [](const Timeline& self, const Path& path) {
            File file = File::create(path);
            write_trace(self, file);
          },
          "path"_a);
}

}  // namespace

void bind_runs(nb::module_& module) {
  bind_journals(module);
  bind_timeline(module);
  module.def("replay", &replay_files<&replay>, "paths"_a, "options"_a, "progress"_a);
  module.def("replay_timeline", &replay_files<&replay_timeline>, "paths"_a, "options"_a,
             "progress"_a);
  module.def(
      "replay_fixes",
      [](Report& report, const std::vector<Path>& paths, const Options& options,
         const Progress& progress) {
        replay_fixes(report, {paths.begin(), paths.end()}, options, progress);
      },
      "report"_a, "paths"_a, "options"_a, "progress"_a);
  module.def(
      "write_empty_recording", [](const Path& path) { write_empty_recording(path); }, "path"_a);
  module.def(
      "require_suppressions", [](const Path& path) { Suppressions::load(path); }, "path"_a,
      "Raise RuntimeError unless the file is a valid suppression file.");
}

}  // namespace streamsan::python
