// The HTML page, which is drawn from a run's report and recordings.

#include <nanobind/stl/function.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/native_module.h"
#include "report/html.h"
#include "session/replay.h"

namespace streamsan::python {

void bind_page(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "write_page",
      [](const Path& path, const Report& report, const std::vector<Path>& recordings,
         const Options& options, const Progress& progress) {
        const Timeline timeline =
            replay_thinned_timeline({recordings.begin(), recordings.end()}, options, progress);
        File file = File::create(path);
        write_html(report, timeline, file);
      },
      "path"_a, "report"_a, "recordings"_a, "options"_a, "progress"_a);
}

}  // namespace streamsan::python
