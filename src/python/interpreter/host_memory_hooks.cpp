#include "python/interpreter/host_memory_hooks.h"

#include <torch/csrc/Storage.h>
#include <torch/csrc/autograd/python_variable.h>

#include "capture/inputs/framework.h"
#include "capture/stacks/names.h"
#include "python/interpreter/hooking.h"
#include "torch/ops/tensor_access.h"

namespace streamsan::python {
namespace {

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
    quietly([&] { note_export(THPStorage_Unpack(self)); });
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
