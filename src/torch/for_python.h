#pragma once

// What the Python modules need of the adapter, in words that need no header of PyTorch's. So one
// module serves every PyTorch, and one adapter every Python.

#include <memory>
#include <optional>
#include <vector>

#include "capture/handles.h"
#include "events/access.h"

namespace c10 {
struct StorageImpl;
struct TensorImpl;
}  // namespace c10

namespace streamsan::pytorch {

// Each lasts for as long as its result lives.
std::shared_ptr<void> begin_backward_call();
std::shared_ptr<void> open_nvtx_ranges(bool shapes, const std::vector<int>& scopes);

// From the fields of a torch.Stream. Nothing for a stream of another type of device.
std::optional<StreamHandle> unpack_stream(std::int64_t id, std::int64_t device,
                                          std::int64_t device_type);

// For methods that read a CPU tensor with no op.
void note_host_read(const c10::TensorImpl& tensor, const char* method, Extent extent);
// The program has the address of the memory now, so only a guard can see its accesses.
void note_export(const c10::TensorImpl& tensor);
void note_export(c10::StorageImpl* storage);

}  // namespace streamsan::pytorch
