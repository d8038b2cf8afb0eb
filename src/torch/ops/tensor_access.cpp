#include "torch/ops/tensor_access.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>

#include <stdexcept>

#include "capture/stacks/names.h"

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

void append_strided(const c10::TensorImpl& tensor, Address storage, std::int64_t offset,
                    c10::IntArrayRef sizes, c10::IntArrayRef strides, Mode mode, Extent extent,
                    std::vector<Access>& accesses) {
  const std::uint64_t item = tensor.itemsize();
  const Address begin = storage + (tensor.storage_offset_default() + offset) * item;

  // The dense innermost dimensions, which are usually all, make one run.
  std::uint64_t run = item;
  std::size_t rank = sizes.size();
  for (; rank > 0 && (sizes[rank - 1] == 1 || strides[rank - 1] * item == run); --rank) {
    run *= sizes[rank - 1];
  }
  if (run == 0) return;
  Access& access = accesses.emplace_back(mode, extent, Footprint({begin, begin + run}),
                                         label_of(tensor, tensor.sizes_default()));
  if (rank == 0) [[likely]]
    return;

  c10::SmallVector<Footprint::Dimension, 8> dimensions;
  for (std::size_t i = 0; i < rank; ++i)
    dimensions.push_back({static_cast<std::uint64_t>(sizes[i]), strides[i] * item});
  if (auto bytes = Footprint::strided(begin, run, {dimensions.data(), dimensions.size()})) {
    access.footprint = std::move(*bytes);
  } else {
    access.footprint = Footprint({begin, storage + tensor.unsafe_storage().nbytes()});
    access.extent = std::max(extent, Extent::guessed);
  }
  if (access.footprint.range().empty()) accesses.pop_back();
}

}  // namespace

std::size_t TensorPart::wrap(std::int64_t dim) const {
  if (dim < -rank() || dim >= rank()) throw std::out_of_range("the tensor has no such dimension");
  return dim < 0 ? dim + rank() : dim;
}

TensorPart TensorPart::slice(std::int64_t dim, std::int64_t begin, std::int64_t end,
                             std::int64_t step) const {
  const std::size_t i = wrap(dim);
  if (begin < 0) begin = (begin % step + step) % step;
  end = std::min(end, sizes[i]);
  TensorPart result = *this;
  result.sizes[i] = begin < end ? (end - begin - 1) / step + 1 : 0;
  if (begin < end) result.offset += begin * strides[i];
  if (result.sizes[i] > 1) result.strides[i] *= step;
  return result;
}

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
  if (!has_plain_shape(tensor)) {
    const Range whole{storage, storage + tensor.unsafe_storage().nbytes()};
    accesses.push_back({mode, Extent::uncertain, Footprint(whole)});
    return;
  }
  append_strided(tensor, storage, 0, tensor.sizes_default(), tensor.strides_default(), mode, extent,
                 accesses);
}

void append_access(const c10::TensorImpl& tensor, const TensorPart& part, c10::DeviceType device,
                   Mode mode, std::vector<Access>& accesses) {
  const Address storage = storage_address(tensor, device);
  if (storage == 0) return;
  append_strided(tensor, storage, part.offset, part.sizes, part.strides, mode, part.extent,
                 accesses);
}

}  // namespace streamsan::pytorch
