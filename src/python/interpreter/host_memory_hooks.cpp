#include "python/interpreter/host_memory_hooks.h"

#include "python/interpreter/hooking.h"
#include "python/interpreter/torch_objects.h"
#include "torch/for_python.h"

namespace streamsan::python {
namespace {

void note_export(PyObject* tensor) { pytorch::note_export(tensor_of(tensor)); }

// For a method that goes through the memory with no op, so that only a guard can see it.
template <const char* kName>
void hook_raw_tensor_method() {
  hook_method("TensorBase", kName, [](auto original, PyObject* self, PyObject*, PyObject*) {
    quietly([&] { note_export(self); });
    return original();
  });
}

template <const char* kName>
void hook_raw_storage_method() {
  hook_method("StorageBase", kName, [](auto original, PyObject* self, PyObject*, PyObject*) {
    quietly([&] { pytorch::note_export(storage_of(self)); });
    return original();
  });
}

// The function has checked by then that it was given a tensor.
template <const char* kName>
void hook_dlpack_export() {
  const nb::object function = nb::getattr(nb::module_::import_("torch._C"), kName, nb::none());
  if (function.is_none()) return;
  if (!PyCFunction_Check(function.ptr())) throw Error(std::string(kName) + " is not built in");
  hook_definition(reinterpret_cast<PyCFunctionObject*>(function.ptr())->m_ml,
                  [](auto original, PyObject*, PyObject* arguments, PyObject* keywords) {
                    PyObject* capsule = original();
                    PyObject* tensor = first_argument(arguments, keywords, "data");
                    if (capsule != nullptr && tensor != nullptr)
                      quietly([&] { note_export(tensor); });
                    return capsule;
                  });
}

constexpr char kApply[] = "apply_";
constexpr char kMap[] = "map_";
constexpr char kMap2[] = "map2_";
constexpr char kResize[] = "resize_";
constexpr char kByteswap[] = "_byteswap";
constexpr char kToDlpack[] = "_to_dlpack";
constexpr char kToVersionedDlpack[] = "_to_dlpack_versioned";

}  // namespace

void hook_host_memory_methods() {
  after_method("TensorBase", "tolist", [](PyObject* self, PyObject*, PyObject*) {
    pytorch::note_host_read(tensor_of(self), "Tensor.tolist", Extent::exact);
  });
  after_method("TensorBase", "numpy", [](PyObject* self, PyObject*, PyObject*) {
    pytorch::note_host_read(tensor_of(self), "Tensor.numpy", Extent::uncertain);
    note_export(self);
  });
  // torch.save, pickle and safetensors all ask for the address first.
  after_method("TensorBase", "data_ptr",
               [](PyObject* self, PyObject*, PyObject*) { note_export(self); });
  after_method("StorageBase", "data_ptr", [](PyObject* self, PyObject*, PyObject*) {
    pytorch::note_export(storage_of(self));
  });
  hook_raw_tensor_method<kApply>();
  hook_raw_tensor_method<kMap>();
  hook_raw_tensor_method<kMap2>();
  hook_raw_tensor_method<kResize>();
  hook_raw_storage_method<kResize>();
  hook_raw_storage_method<kByteswap>();
  hook_dlpack_export<kToDlpack>();
  hook_dlpack_export<kToVersionedDlpack>();
}

}  // namespace streamsan::python
