#include "torch/tensor_access.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>

#include "recorder/control.h"

namespace streamsan::pytorch {
namespace {

std::array<NameId, c10::NumScalarTypes> dtype_names{};

TensorLabel label_of(const c10::TensorImpl& tensor, c10::IntArrayRef sizes) {
  TensorLabel label{
      .dtype = dtype_names.at(static_cast<std::size_t>(tensor.dtype().toScalarType())),
      .rank = static_cast<std::uint8_t>(sizes.size())};
  for (std::size_t i = 0; i < std::min(sizes.size(), TensorLabel::kMaxSizes); ++i) {
    label.sizes[i] = static_cast<std::uint32_t>(std::min<std::int64_t>(sizes[i], UINT32_MAX));
  }
  return label;
}

void append_sparse_parts(const c10::TensorImpl& tensor, c10::DeviceType device, Mode mode,
                         std::vector<Access>& accesses) {
  const auto append = [&](const at::Tensor& part, Mode part_mode) {
    append_access(*part.unsafeGetTensorImpl(), device, part_mode, Extent::uncertain, accesses);
  };
  const Mode index_mode = mode == Mode::read ? mode : Mode::unknown;
  if (const auto* coo = dynamic_cast<const at::SparseTensorImpl*>(&tensor)) {
    append(coo->values(), mode);
    append(coo->indices(), index_mode);
  } else if (const auto* compressed = dynamic_cast<const at::SparseCsrTensorImpl*>(&tensor)) {
    append(compressed->values(), mode);
    append(compressed->compressed_indices(), index_mode);
    append(compressed->plain_indices(), index_mode);
  }
}

}  // namespace

void prepare_tensor_labels() {
  for (std::size_t i = 0; i < static_cast<std::size_t>(c10::ScalarType::Undefined); ++i) {
    try {
      dtype_names[i] =
          intern_name(std::string(c10::getDtypeNames(static_cast<c10::ScalarType>(i)).first));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it then goes by its size
    }
  }
}

void append_access(const c10::TensorImpl& tensor, c10::DeviceType device, Mode mode, Extent extent,
                   std::vector<Access>& accesses) {
  const Address storage = storage_address(tensor, device);
  if (storage == 0) return append_sparse_parts(tensor, device, mode, accesses);
  const Range whole{storage, storage + tensor.unsafe_storage().nbytes()};
  if (tensor.is_nested() || tensor.has_symbolic_sizes_strides()) {
    accesses.push_back({mode, Extent::uncertain, Footprint(whole)});
    return;
  }
  const c10::IntArrayRef sizes = tensor.sizes_default();
  const c10::IntArrayRef strides = tensor.strides_default();
  const std::uint64_t item = tensor.itemsize();
  const Address begin = storage + tensor.storage_offset_default() * item;

  // The dense innermost dimensions, which are usually all, make one run.
  std::uint64_t run = item;
  std::size_t rank = sizes.size();
  for (; rank > 0 && (sizes[rank - 1] == 1 || strides[rank - 1] * item == run); --rank) {
    run *= sizes[rank - 1];
  }
  std::optional<Footprint> bytes = Footprint({begin, begin + run});
  if (rank > 0) {
    c10::SmallVector<Footprint::Dimension, 8> dimensions;
    for (std::size_t i = 0; i < rank; ++i) {
      dimensions.push_back({static_cast<std::uint64_t>(sizes[i]), strides[i] * item});
    }
    bytes = Footprint::strided(begin, run, {dimensions.data(), dimensions.size()});
  }
  if (!bytes) {
    bytes = Footprint({begin, whole.end});
    extent = std::max(extent, Extent::guessed);
  }
  if (!bytes->range().empty()) accesses.push_back({mode, extent, *bytes, label_of(tensor, sizes)});
}

}  // namespace streamsan::pytorch
