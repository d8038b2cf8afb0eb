#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <vector>

#include "capture/handles.h"

namespace streamsan::virtual_gpu {

// A CPU tensor on a CUDA tensor's memory, which it does not keep alive.
at::Tensor cpu_alias_of(const at::Tensor& tensor);

Range bytes_of(const at::Tensor& tensor);

// Applies `change` to each defined tensor in the value, which may be a list.
template <class Change>
c10::IValue map_tensors(const c10::IValue& value, Change&& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList() || value.isIntList()) return value;
  c10::impl::GenericList changed(value.toList().elementType());
  changed.reserve(value.toListRef().size());
  for (const c10::IValue& item : value.toListRef()) changed.push_back(map_tensors(item, change));
  return changed;
}

template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit&& visit) {
  if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
  if (!value.isList() || value.isIntList()) return;
  for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
}

// The aliases of one call's tensors. Tensors that alias each other still do as aliases, so that the
// CPU kernel makes the same checks of overlap.
class CpuAliases {
 public:
  CpuAliases(c10::Device device, StreamHandle stream) : device_(device), stream_(stream) {}

  at::Tensor to_host(const at::Tensor& tensor);
  // For a written argument: follows an alias that the kernel resized.
  void carry_back(const at::Tensor& tensor);
  // For a result: an argument, a view of one, or a copy in new device memory.
  at::Tensor to_device(const at::Tensor& result);

  // Whether any result needed new memory.
  [[nodiscard]] bool made_bytes() const { return made_bytes_; }

 private:
  template <class Object>
  struct Pair {
    Object on_device;
    Object on_host;
  };

  void upload(const c10::Storage& to, const c10::Storage& from) const;

  c10::Device device_;
  StreamHandle stream_;
  c10::SmallVector<Pair<at::Tensor>, 4> tensors_;
  c10::SmallVector<Pair<c10::Storage>, 4> storages_;
  bool made_bytes_ = false;
};

}  // namespace streamsan::virtual_gpu
