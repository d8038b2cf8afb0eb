// A policy crosses the boundary as (mode, allow_explicit).

#include <array>
#include <atomic>

#include "base/hash_map.h"
#include "capture/sync_mode/sync_modes.h"
#include "python/bindings/binding.h"
#include "python/bindings/native_functions.h"
#include "python/interpreter/next_instruction.h"
#include "python/interpreter/python_stacks.h"

extern "C" long streamsan_warning_filters_version();

namespace streamsan::python {
namespace {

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

std::optional<SyncPolicy> policy_argument(PyObject* arguments) {
  PyObject* policy = nullptr;
  parse(arguments, "O", &policy);
  if (policy == Py_None) return std::nullopt;
  unsigned char mode = 0;
  int allow_explicit = 0;
  parse(policy, "bp", &mode, &allow_explicit);
  return SyncPolicy{static_cast<SyncMode>(mode), allow_explicit != 0};
}

PyObject* describe(std::optional<SyncPolicy> policy) {
  if (!policy) return none();
  return Py_BuildValue("iO", static_cast<int>(policy->mode),
                       policy->allow_explicit ? Py_True : Py_False);
}

std::array sync_mode_methods{
    function("deliver_sync_notes_by",
             [](PyObject* arguments) {
               PyObject* deliver = nullptr;
               parse(arguments, "O", &deliver);
               use_python_stacks();
               set_interruption(deliver);
               set_sync_notifier(&notifier);
               return none();
             }),
    function("set_process_sync_policy",
             [](PyObject* arguments) {
               set_process_policy(policy_argument(arguments).value_or(SyncPolicy{}));
               return none();
             }),
    function("process_sync_policy", [](PyObject*) { return describe(process_policy()); }),
    function("exchange_thread_sync_policy",
             [](PyObject* arguments) {
               return describe(exchange_thread_policy(policy_argument(arguments)));
             }),
    function("take_sync_notes",
             [](PyObject*) {
               Owned notes = own(PyList_New(0));
               for (const SyncNote& note : take_sync_notes()) {
                 const Frame site = note.site.value_or(Frame{});
                 const Owned item = own(Py_BuildValue(
                     "iNNIK", static_cast<int>(note.mode), text(note.message()),
                     path_text(site.file), site.line, static_cast<unsigned long long>(note.key)));
                 PyList_Append(notes.get(), item.get());
               }
               return notes.release();
             }),
    function("mute_sync_warning",
             [](PyObject* arguments) {
               unsigned long long key = 0;
               parse(arguments, "K", &key);
               notifier.mute(key);
               return none();
             }),
    PyMethodDef{},
};

}  // namespace

PyMethodDef* sync_mode_functions() { return sync_mode_methods.data(); }

}  // namespace streamsan::python
