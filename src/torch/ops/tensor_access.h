#pragma once

// From a tensor to its bytes. None of this dispatches, calls Python or copies on write.

#include <c10/core/TensorImpl.h>
#include <c10/util/DimVector.h>

#include <vector>

#include "events/access.h"

namespace streamsan::pytorch {

// Interns the names of the element types. Call before the rest.
void prepare_tensor_labels();

// Zero if the tensor has no memory of its own on that type of device.
inline Address storage_address(const c10::TensorImpl& tensor, c10::DeviceType device) {
  c10::StorageImpl* storage = tensor.unsafe_storage().unsafeGetStorageImpl();
  if (storage == nullptr) return 0;
  const c10::DataPtr& data = storage->_mutable_data_ptr_no_checks();
  return data.device().type() == device ? reinterpret_cast<Address>(data.get()) : 0;
}

// Whether it has one set of sizes and strides, which are numbers.
inline bool has_plain_shape(const c10::TensorImpl& tensor) {
  return !tensor.is_nested() && !tensor.has_symbolic_sizes_strides();
}

// A view of a tensor, in elements from the tensor's first. Negative dimensions count from the last,
// and one that it lacks throws.
struct TensorPart {
  Extent extent = Extent::exact;
  std::int64_t offset = 0;
  c10::DimVector sizes;
  c10::DimVector strides;

  [[nodiscard]] std::int64_t rank() const { return static_cast<std::int64_t>(sizes.size()); }
  [[nodiscard]] std::size_t wrap(std::int64_t dim) const;
  [[nodiscard]] std::int64_t size(std::int64_t dim) const { return sizes[wrap(dim)]; }
  [[nodiscard]] bool is_empty() const { return std::ranges::count(sizes, 0) > 0; }
  // Those of begin, begin + step, ... below `end` that exist.
  [[nodiscard]] TensorPart slice(std::int64_t dim, std::int64_t begin, std::int64_t end,
                                 std::int64_t step = 1) const;
  // The same elements, touched no more surely than that.
  [[nodiscard]] TensorPart at_most(Extent sureness) const {
    return {std::max(extent, sureness), offset, sizes, strides};
  }
};

// Appends nothing for a tensor without bytes on that type of device.
void append_access(const c10::TensorImpl& tensor, c10::DeviceType device, Mode mode, Extent extent,
                   std::vector<Access>& accesses);
void append_access(const c10::TensorImpl& tensor, const TensorPart& part, c10::DeviceType device,
                   Mode mode, std::vector<Access>& accesses);

}  // namespace streamsan::pytorch
