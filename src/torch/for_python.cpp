#include "torch/for_python.h"

#include <c10/core/Stream.h>

#include "capture/inputs/framework.h"
#include "capture/stacks/names.h"
#include "streamsan/nvtx.h"
#include "torch/ops/allocators.h"
#include "torch/ops/backward.h"
#include "torch/ops/tensor_access.h"

namespace streamsan::pytorch {

std::shared_ptr<void> begin_backward_call() { return std::make_shared<BackwardCall>(); }

std::shared_ptr<void> open_nvtx_ranges(bool shapes, const std::vector<int>& scopes) {
  NvtxOptions options{shapes};
  for (const int scope : scopes) options.scopes.insert(static_cast<at::RecordScope>(scope));
  return std::make_shared<NvtxRanges>(std::move(options));
}

std::optional<StreamHandle> unpack_stream(std::int64_t id, std::int64_t device,
                                          std::int64_t device_type) {
  if (static_cast<c10::DeviceType>(device_type) != c10::kCUDA) return std::nullopt;
  return handle_of(c10::Stream::unpack3(id, static_cast<c10::DeviceIndex>(device), c10::kCUDA));
}

void note_host_read(const c10::TensorImpl& tensor, const char* method, Extent extent) {
  const Address address = storage_address(tensor, c10::kCPU);
  if (address == 0 || !framework::is_pinned(address)) return;
  std::vector<Access> accesses;
  append_access(tensor, c10::kCPU, Mode::read, extent, accesses);
  framework::host_accessed(intern_name(method), accesses);
}

void note_export(const c10::TensorImpl& tensor) {
  note_export(tensor.unsafe_storage().unsafeGetStorageImpl());
}

void note_export(c10::StorageImpl* storage) {
  if (storage == nullptr || storage->device_type() != c10::kCPU) return;
  const auto begin = reinterpret_cast<Address>(storage->_mutable_data_ptr_no_checks().get());
  if (begin != 0) framework::host_memory_exported({begin, begin + storage->nbytes()});
}

}  // namespace streamsan::pytorch
