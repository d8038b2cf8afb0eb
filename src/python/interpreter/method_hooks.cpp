#include "python/interpreter/method_hooks.h"

#include "capture/inputs/framework.h"
#include "capture/inputs/stream_names.h"
#include "python/interpreter/hooking.h"
#include "python/interpreter/host_memory_hooks.h"
#include "torch/for_python.h"

namespace streamsan::python {
namespace {

std::int64_t number_attribute(nb::handle object, const char* name) {
  return nb::cast<std::int64_t>(object.attr(name));
}

// Nothing for a stream of another type of device.
std::optional<StreamHandle> handle_of(nb::handle stream) {
  return pytorch::unpack_stream(number_attribute(stream, "stream_id"),
                                number_attribute(stream, "device_index"),
                                number_attribute(stream, "device_type"));
}

void note_wait(PyObject* event, const char* handle_attribute, PyObject* stream) {
  if (number_attribute(event, handle_attribute) != 0) return;
  nb::object waiter = nb::borrow(stream);
  if (stream == nullptr) {
    if (!nb::cast<bool>(imported("torch.cuda", "is_initialized")())) return;
    waiter = imported("torch.cuda", "current_stream")();
  }
  if (const auto handle = handle_of(waiter)) {
    framework::uncreated_event_waited(*handle);
  }
}

template <const char* kType>
void hook_stream_constructor() {
  static newfunc original;
  auto* type = reinterpret_cast<PyTypeObject*>(imported("torch._C", kType).ptr());
  original = type->tp_new;
  type->tp_new = [](PyTypeObject* subtype, PyObject* arguments, PyObject* keywords) {
    PyObject* stream = original(subtype, arguments, keywords);
    const bool wraps_known_stream =
        PyTuple_Size(arguments) > 2 ||
        (keywords != nullptr && PyDict_GetItemString(keywords, "stream_id") != nullptr);
    if (stream == nullptr || wraps_known_stream) return stream;
    quietly([&] {
      if (const auto handle = handle_of(stream)) note_stream_made(*handle);
    });
    return stream;
  };
}

constexpr char kCudaStream[] = "_CudaStreamBase";
constexpr char kAnyStream[] = "Stream";

}  // namespace

void hook_torch_methods() {
  static bool hooked = false;
  if (std::exchange(hooked, true)) return;
  hook_host_memory_methods();
  hook_method("_ImperativeEngine", "run_backward",
              [](auto original, PyObject*, PyObject*, PyObject*) {
                const std::shared_ptr<void> call = pytorch::begin_backward_call();
                return original();
              });
  after_method("_CudaEventBase", "wait",
               [](PyObject* self, PyObject* arguments, PyObject* keywords) {
                 note_wait(self, "cuda_event", first_argument(arguments, keywords, "stream"));
               });
  after_method("Event", "wait", [](PyObject* self, PyObject* arguments, PyObject* keywords) {
    note_wait(self, "event_id", first_argument(arguments, keywords, "stream"));
  });
  after_method("Stream", "wait_event", [](PyObject* self, PyObject* arguments, PyObject* keywords) {
    PyObject* event = first_argument(arguments, keywords, "event");
    if (!nb::hasattr(event, "cuda_event")) note_wait(event, "event_id", self);
  });
  hook_stream_constructor<kCudaStream>();
  hook_stream_constructor<kAnyStream>();
}

}  // namespace streamsan::python
