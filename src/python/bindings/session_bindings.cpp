// This process's session, and the driver.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "capture/control.h"
#include "capture/host_guard/libc_hooks.h"
#include "capture/inputs/collectives.h"
#include "capture/inputs/declarations.h"
#include "capture/inputs/driver_order.h"
#include "capture/inputs/gaps.h"
#include "capture/inputs/stream_names.h"
#include "capture/results.h"
#include "capture/stacks/names.h"
#include "cuda/cupti/observer.h"
#include "cuda/nccl/nccl_hooks.h"
#include "python/bindings/native_module.h"
#include "python/interpreter/python_stacks.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

// (written, address, item bytes, dtype, [(size, stride in bytes), ...])
using ArrayDescription = std::tuple<bool, Address, std::uint64_t, std::string,
                                    std::vector<std::pair<std::uint64_t, std::uint64_t>>>;

Access access_of(const ArrayDescription& array) {
  const auto& [written, address, item_bytes, dtype, shape] = array;
  TensorLabel label{.dtype = intern_name(dtype)};
  std::vector<Footprint::Dimension> dimensions;
  for (const auto& [size, stride] : shape) {
    dimensions.push_back({size, stride});
    if (label.rank < TensorLabel::kMaxSizes) label.sizes[label.rank] = size;
    ++label.rank;
  }
  Access access = declared_access(address, item_bytes, dimensions, written);
  access.tensor = label;
  return access;
}

bool declare_arrays(const std::string& name, const std::vector<ArrayDescription>& arrays) {
  std::vector<Access> accesses;
  for (const ArrayDescription& array : arrays) accesses.push_back(access_of(array));
  return open_declaration(name, std::move(accesses));
}

bool start_python_session(const Options& options) {
  const bool started = start_session(options);
  use_python_stacks();
  return started;
}

struct HeldMark {
  std::shared_ptr<Mark> mark = new_mark();
};

void bind_driver(nb::module_& module) {
  module.def(
      "start_observing_driver", [](const Path& cupti) { cuda::start_observing(cupti); },
      "cupti_path"_a);
  module.def(
      "observe_blocking_calls", [](const Path& cupti) { cuda::observe_blocking_calls(cupti); },
      "cupti_path"_a);
  module.def("hook_nccl", &cuda::hook_nccl_imports);
  module.def("stop_observing_driver", [] { cuda::stop_observing(); });
  module.def("examine_driver", [] {
    const cuda::DriverFacts facts = cuda::examine_driver();
    return std::pair(facts.version, facts.devices);
  });
}

}  // namespace

void bind_session(nb::module_& module) {
  module.def("start_session", &start_python_session, "options"_a);
  module.def("end_session", &end_session);
  module.def("conclude_at_exit", &conclude_at_exit, "status"_a);
  // If Python has no room for this, the C library's exit handler does it.
  module.def("conclude_after_interpreter", [] { Py_AtExit([] { conclude_at_exit(0); }); });
  module.def("note_program_end", &note_program_end, "is_failure"_a);
  module.def(
      "join_job",
      [](const std::string& store, std::uint32_t rank, std::uint32_t size) {
        collectives::job_joined(JobId{store.empty() ? 0 : hash_of(store)}, rank, size);
      },
      "store"_a, "rank"_a, "size"_a);
  module.def("session_is_active", &session_is_active);
  module.def("current_options", &current_options);
  nb::class_<HeldMark>(module, "Mark", "A place in the session's report, at first its start.")
      .def(nb::init())
      .def(
          "take_news", [](const HeldMark& held) { return take_news(*held.mark); },
          "Return what has come since the mark, which moves on.");

  module.def(
      "set_childrens_directory", [](const Path& directory) { set_childrens_directory(directory); },
      "directory"_a);
  module.def("forget_queued_work", &driver::forget_queued_work);
  module.def("add_note", &add_note, "note"_a);
  module.def("add_problem", &add_problem, "problem"_a);
  module.def("note_uncompiled_region", [] { note_gap(Gap::uncompiled_region); });
  module.def(
      "note_refused_work", [](const std::string& subject) { note_gap(Gap::refused_work, subject); },
      "subject"_a);
  module.def("prepare_libc_hooks", &prepare_libc_hooks);
  module.def(
      "add_internal_prefix", [](const Path& prefix) { add_internal_prefix(prefix); }, "prefix"_a);
  module.def(
      "name_stream",
      [](Handle handle, unsigned device, const std::string& name) {
        name_stream({handle, device}, name);
      },
      "handle"_a, "device"_a, "name"_a);
  module.def("open_declaration", &declare_arrays, "name"_a, "arrays"_a);
  module.def("close_declaration", &close_declaration);
  bind_driver(module);
}

}  // namespace streamsan::python
