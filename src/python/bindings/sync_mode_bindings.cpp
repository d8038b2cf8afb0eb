// Sync modes: their policies, and the notes that become warnings and errors.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <atomic>

#include "base/hash_map.h"
#include "capture/sync_mode/sync_modes.h"
#include "python/bindings/native_module.h"
#include "python/interpreter/next_instruction.h"
#include "python/interpreter/python_stacks.h"

extern "C" long streamsan_warning_filters_version();

namespace streamsan::python {
namespace {

using namespace nb::literals;

// Interrupting a thread costs far more than a sync. Python shows most warnings once for each line,
// until its filters change, so the repeats need not be delivered.
class Notifier final : public SyncNotifier {
 public:
  void notify(pthread_t owner) override { interrupt(owner); }
  bool is_muted(std::uint64_t key) override { return key != 0 && slot(key) == entry(key); }
  void mute(std::uint64_t key) { slot(key) = entry(key); }

 private:
  static std::uint64_t entry(std::uint64_t key) {
    return mix(key, streamsan_warning_filters_version());
  }
  std::atomic<std::uint64_t>& slot(std::uint64_t key) { return muted_[key % muted_.size()]; }

  std::array<std::atomic<std::uint64_t>, 1 << 14> muted_{};
};

Notifier notifier;

// (mode, allow_explicit)
using Policy = std::pair<int, bool>;

SyncPolicy to_native(Policy policy) { return {static_cast<SyncMode>(policy.first), policy.second}; }

Policy from_native(SyncPolicy policy) {
  return {static_cast<int>(policy.mode), policy.allow_explicit};
}

std::optional<Policy> exchange_policy(std::optional<Policy> policy) {
  const std::optional<SyncPolicy> former =
      exchange_thread_policy(policy ? std::optional(to_native(*policy)) : std::nullopt);
  return former ? std::optional(from_native(*former)) : std::nullopt;
}

void deliver_notes_by(const nb::typed<nb::callable, void()>& deliver) {
  use_python_stacks();
  set_interruption(deliver);
  set_sync_notifier(&notifier);
}

// Each is (mode, message, file, line, key).
auto take_notes() {
  std::vector<std::tuple<int, std::string, Path, unsigned, std::uint64_t>> notes;
  for (const SyncNote& note : take_sync_notes()) {
    const Frame site = note.site.value_or(Frame{});
    notes.emplace_back(static_cast<int>(note.mode), note.message(), Path{site.file}, site.line,
                       note.key);
  }
  return notes;
}

}  // namespace

void bind_sync_modes(nb::module_& module) {
  module.def("deliver_sync_notes_by", &deliver_notes_by, "deliver"_a);
  module.def(
      "set_process_sync_policy", [](Policy policy) { set_process_policy(to_native(policy)); },
      "policy"_a);
  module.def("process_sync_policy", [] { return from_native(process_policy()); });
  module.def("exchange_thread_sync_policy", &exchange_policy, "policy"_a.none());
  module.def("take_sync_notes", &take_notes);
  module.def("mute_sync_warning", [](std::uint64_t key) { notifier.mute(key); }, "key"_a);
}

}  // namespace streamsan::python
