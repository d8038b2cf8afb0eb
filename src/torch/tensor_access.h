#pragma once

// From a tensor to its bytes. None of this dispatches, calls Python or copies on write.

#include <c10/core/TensorImpl.h>

#include <vector>

#include "core/access.h"

namespace streamsan::pytorch {

// Interns the names of the element types. Call before the rest, without the recorder's lock.
void prepare_tensor_labels();

// Zero if the tensor has no memory of its own on that type of device.
inline Address storage_address(const c10::TensorImpl& tensor, c10::DeviceType device) {
  c10::StorageImpl* storage = tensor.unsafe_storage().unsafeGetStorageImpl();
  if (storage == nullptr) return 0;
  const c10::DataPtr& data = storage->_mutable_data_ptr_no_checks();
  return data.device().type() == device ? reinterpret_cast<Address>(data.get()) : 0;
}

// Appends nothing for a tensor without bytes on that type of device.
void append_access(const c10::TensorImpl& tensor, c10::DeviceType device, Mode mode, Extent extent,
                   std::vector<Access>& accesses);

}  // namespace streamsan::pytorch
