#include "python/method_hooks.h"

#include <torch/csrc/Storage.h>
#include <torch/csrc/autograd/python_variable.h>

#include "core/error.h"
#include "python/binding.h"
#include "recorder/control.h"
#include "recorder/framework.h"
#include "recorder/gaps.h"
#include "torch/allocators.h"
#include "torch/backward.h"
#include "torch/tensor_access.h"

namespace streamsan::python {
namespace {

Owned attribute(PyObject* object, const char* name) {
  return own(PyObject_GetAttrString(object, name));
}

Owned imported(const char* module, const char* name) {
  return attribute(own(PyImport_ImportModule(module)).get(), name);
}

std::int64_t number_attribute(PyObject* object, const char* name) {
  const std::int64_t value = PyLong_AsLongLong(attribute(object, name).get());
  if (PyErr_Occurred() != nullptr) throw PythonError{};
  return value;
}

// Our failures never reach the program.
template <class Action>
void quietly(Action&& action) {
  if (!session_is_active()) return;
  try {
    action();
  } catch (...) {
    PyErr_Clear();
    note_gap(Gap::dropped_event);
  }
}

// Calls `Hook{}(original, self, arguments, keywords)` in place of a built-in method or function.
template <class Hook>
void hook_definition(PyMethodDef*& definition, Hook /*hook*/) {
  static PyMethodDef original;
  static PyMethodDef replacement;
  if ((definition->ml_flags & METH_FASTCALL) != 0)
    throw Error(std::string(definition->ml_name) + " has an unknown calling convention");
  replacement = original = *definition;
  static constexpr PyCFunctionWithKeywords kWithKeywords = [](PyObject* self, PyObject* arguments,
                                                              PyObject* keywords) {
    const auto call =
        reinterpret_cast<PyCFunctionWithKeywords>(reinterpret_cast<void*>(original.ml_meth));
    return Hook{}([&] { return call(self, arguments, keywords); }, self, arguments, keywords);
  };
  static constexpr PyCFunction kPlain = [](PyObject* self, PyObject* arguments) {
    return Hook{}([&] { return original.ml_meth(self, arguments); }, self, arguments, nullptr);
  };
  replacement.ml_meth = (original.ml_flags & METH_KEYWORDS) != 0
                            ? reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(kWithKeywords))
                            : kPlain;
  definition = &replacement;
}

template <class Hook>
void hook_method(const char* type, const char* name, Hook hook) {
  const Owned method = attribute(imported("torch._C", type).get(), name);
  if (Py_TYPE(method.get()) != &PyMethodDescr_Type)
    throw Error(std::string(name) + " is not built in");
  hook_definition(reinterpret_cast<PyMethodDescrObject*>(method.get())->d_method, hook);
}

// Calls `Hook{}(self, arguments, keywords)` after the method has succeeded.
template <class Hook>
void after_method(const char* type, const char* name, Hook /*hook*/) {
  hook_method(type, name,
              [](auto original, PyObject* self, PyObject* arguments, PyObject* keywords) {
                PyObject* result = original();
                if (result != nullptr) quietly([&] { Hook{}(self, arguments, keywords); });
                return result;
              });
}

// Null for none. `arguments` is the argument itself for a method that takes exactly one.
PyObject* first_argument(PyObject* arguments, PyObject* keywords, const char* name) {
  PyObject* value = arguments;
  if (PyTuple_Check(arguments)) {
    value = PyTuple_Size(arguments) > 0 ? PyTuple_GetItem(arguments, 0) : nullptr;
  }
  if (value == nullptr && keywords != nullptr) value = PyDict_GetItemString(keywords, name);
  return value == Py_None ? nullptr : value;
}

// Nothing for a stream of another type of device.
std::optional<StreamHandle> handle_of(PyObject* stream) {
  const auto type = static_cast<c10::DeviceType>(number_attribute(stream, "device_type"));
  if (type != c10::kCUDA) return std::nullopt;
  const auto device = static_cast<c10::DeviceIndex>(number_attribute(stream, "device_index"));
  return pytorch::handle_of(
      c10::Stream::unpack3(number_attribute(stream, "stream_id"), device, type));
}

void note_wait(PyObject* event, const char* handle_attribute, PyObject* stream) {
  if (number_attribute(event, handle_attribute) != 0) return;
  Owned current;
  if (stream == nullptr) {
    if (PyObject_IsTrue(
            own(PyObject_CallNoArgs(imported("torch.cuda", "is_initialized").get())).get()) == 0)
      return;
    current = own(PyObject_CallNoArgs(imported("torch.cuda", "current_stream").get()));
  }
  if (const auto handle = handle_of(stream != nullptr ? stream : current.get())) {
    framework::uncreated_event_waited(*handle);
  }
}

void note_host_read(PyObject* self, const char* name, Extent extent) {
  const c10::TensorImpl& tensor = *THPVariable_Unpack(self).unsafeGetTensorImpl();
  const Address address = pytorch::storage_address(tensor, c10::kCPU);
  if (address == 0 || !framework::is_pinned(address)) return;
  std::vector<Access> accesses;
  pytorch::append_access(tensor, c10::kCPU, Mode::read, extent, accesses);
  framework::host_accessed(intern_name(name), accesses);
}

void note_export(const c10::Storage& storage) {
  if (!storage || storage.device_type() != c10::kCPU) return;
  const auto begin = reinterpret_cast<Address>(
      storage.unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().get());
  if (begin != 0) framework::host_memory_exported({begin, begin + storage.nbytes()});
}

void note_export(PyObject* tensor) {
  note_export(THPVariable_Unpack(tensor).unsafeGetTensorImpl()->unsafe_storage());
}

// The function has checked by then that it was given a tensor.
template <const char* kName>
void hook_dlpack_export() {
  const Owned module = own(PyImport_ImportModule("torch._C"));
  if (PyObject_HasAttrString(module.get(), kName) == 0) return;
  const Owned function = attribute(module.get(), kName);
  if (!PyCFunction_Check(function.get())) throw Error(std::string(kName) + " is not built in");
  hook_definition(reinterpret_cast<PyCFunctionObject*>(function.get())->m_ml,
                  [](auto original, PyObject*, PyObject* arguments, PyObject* keywords) {
                    PyObject* capsule = original();
                    PyObject* tensor = first_argument(arguments, keywords, "data");
                    if (capsule != nullptr && tensor != nullptr)
                      quietly([&] { note_export(tensor); });
                    return capsule;
                  });
}

template <const char* kType>
void hook_stream_constructor() {
  static newfunc original;
  auto* type = reinterpret_cast<PyTypeObject*>(imported("torch._C", kType).get());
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
constexpr char kToDlpack[] = "_to_dlpack";
constexpr char kToVersionedDlpack[] = "_to_dlpack_versioned";

}  // namespace

void hook_torch_methods() {
  static bool hooked = false;
  if (std::exchange(hooked, true)) return;
  after_method("TensorBase", "tolist", [](PyObject* self, PyObject*, PyObject*) {
    note_host_read(self, "Tensor.tolist", Extent::exact);
  });
  after_method("TensorBase", "numpy", [](PyObject* self, PyObject*, PyObject*) {
    note_host_read(self, "Tensor.numpy", Extent::uncertain);
    note_export(self);
  });
  // torch.save, pickle and safetensors all ask for the address first.
  after_method("TensorBase", "data_ptr",
               [](PyObject* self, PyObject*, PyObject*) { note_export(self); });
  after_method("StorageBase", "data_ptr",
               [](PyObject* self, PyObject*, PyObject*) { note_export(THPStorage_Unpack(self)); });
  hook_dlpack_export<kToDlpack>();
  hook_dlpack_export<kToVersionedDlpack>();
  hook_method("_ImperativeEngine", "run_backward",
              [](auto original, PyObject*, PyObject*, PyObject*) {
                const pytorch::BackwardCall call;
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
    if (PyObject_HasAttrString(event, "cuda_event") == 0) note_wait(event, "event_id", self);
  });
  hook_stream_constructor<kCudaStream>();
  hook_stream_constructor<kAnyStream>();
}

}  // namespace streamsan::python
