#include "virtual/redirection/cpu_aliases.h"

#include <ATen/ops/from_blob.h>
#include <ATen/record_function.h>
#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <cstring>

#include "capture/inputs/gaps.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_gpu {
namespace {

// Resizable, so that a kernel can grow an `out=`: it then moves to the heap, and is carried back.
c10::Storage host_alias_of(const c10::Storage& storage) {
  return {c10::Storage::use_byte_size_t{}, storage.nbytes(),
          c10::DataPtr(storage.mutable_data(), c10::kCPU), c10::GetCPUAllocator(), true};
}

at::Tensor tensor_on(c10::Storage storage, c10::DispatchKey key, const at::Tensor& model) {
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), key, model.dtype());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  impl._set_conj(model.is_conj());
  impl._set_neg(model.is_neg());
  return tensor;
}

void copy_bytes(void* to, const c10::Storage& from) {
  constexpr std::size_t kWorthAllCores = 1 << 18;
  if (from.nbytes() >= kWorthAllCores) {
    const at::DisableRecordFunctionGuard unobserved;
    const auto bytes = [&](void* data) {
      return at::from_blob(data, {static_cast<std::int64_t>(from.nbytes())}, c10::kByte);
    };
    bytes(to).copy_(bytes(from.mutable_data()));
  } else if (from.nbytes() > 0) {
    std::memcpy(to, from.data(), from.nbytes());
  }
}

template <class Pairs, class Matches>
auto* find_pair(Pairs& pairs, Matches&& matches) {
  const auto found = std::find_if(pairs.begin(), pairs.end(), matches);
  return found != pairs.end() ? &*found : nullptr;
}

}  // namespace

at::Tensor cpu_alias_of(const at::Tensor& tensor) {
  return tensor_on(host_alias_of(tensor.storage()), c10::DispatchKey::CPU, tensor);
}

Range bytes_of(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return {};
  const auto begin = reinterpret_cast<Address>(tensor.const_data_ptr());
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < tensor.dim(); ++i) last += (tensor.size(i) - 1) * tensor.stride(i);
  return {begin, begin + static_cast<std::size_t>(last + 1) * tensor.itemsize()};
}

// A new block may be one that pending work still uses.
void CpuAliases::upload(const c10::Storage& to, const c10::Storage& from) const {
  void* memory = to.mutable_data();
  const auto begin = reinterpret_cast<Address>(memory);
  // In a capture, it may be one whose earlier contents the first replay reads.
  save_for_undo(stream_.handle, {begin, begin + from.nbytes()});
  if (!has_pending_work()) return copy_bytes(memory, from);
  run_or_defer(stream_, {.written = {{begin, begin + from.nbytes()}}},
               [memory, from] { copy_bytes(memory, from); });
}

at::Tensor CpuAliases::to_host(const at::Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  const bool is_dense = tensor.layout() == c10::kStrided && !tensor.is_nested();
  if (!is_dense) note_gap(Gap::refused_work);
  TORCH_CHECK_NOT_IMPLEMENTED(
      is_dense, "streamsan: the virtual GPU cannot run this op on sparse or nested tensors");
  if (auto* known =
          find_pair(tensors_, [&](auto& pair) { return pair.on_device.is_same(tensor); })) {
    return known->on_host;
  }
  const c10::Storage& storage = tensor.storage();
  auto* shared =
      find_pair(storages_, [&](auto& pair) { return pair.on_device.is_alias_of(storage); });
  if (shared == nullptr)
    shared = &storages_.emplace_back(Pair<c10::Storage>{storage, host_alias_of(storage)});
  tensors_.push_back({tensor, tensor_on(shared->on_host, c10::DispatchKey::CPU, tensor)});
  return tensors_.back().on_host;
}

void CpuAliases::carry_back(const at::Tensor& tensor) {
  const at::Tensor alias = to_host(tensor);
  if (alias.storage().data() != tensor.storage().data()) {
    c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
    if (storage.nbytes() < alias.storage().nbytes()) {
      TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
      storage.set_data_ptr_noswap(storage.allocator()->allocate(alias.storage().nbytes()));
      storage.set_nbytes(alias.storage().nbytes());
    }
    upload(tensor.storage(), alias.storage());
  }
  if (alias.sizes() != tensor.sizes() || alias.strides() != tensor.strides()) {
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(alias.sizes(), alias.strides(),
                                                        alias.storage_offset());
  }
}

at::Tensor CpuAliases::to_device(const at::Tensor& result) {
  if (auto* known = find_pair(tensors_, [&](auto& pair) { return pair.on_host.is_same(result); })) {
    return known->on_device;
  }
  if (result.layout() != c10::kStrided || result.is_nested() || result.is_quantized()) {
    return result.to(device_, result.scalar_type(), /*non_blocking=*/true);
  }
  const c10::Storage& storage = result.storage();
  auto* shared =
      find_pair(storages_, [&](auto& pair) { return pair.on_host.is_alias_of(storage); });
  if (shared == nullptr) {
    const c10::Storage memory(c10::Storage::use_byte_size_t{}, storage.sym_nbytes(),
                              c10::cuda::CUDACachingAllocator::get(), true);
    upload(memory, storage);
    made_bytes_ |= result.numel() > 0;
    shared = &storages_.emplace_back(Pair<c10::Storage>{memory, storage});
  }
  return tensor_on(shared->on_device, c10::DispatchKey::CUDA, result);
}

}  // namespace streamsan::virtual_gpu
