#include "virtual/runtime/transfers.h"

#include <cstring>

#include "capture/host_guard/raw_accesses.h"
#include "capture/stacks/names.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/captures.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/memory_use.h"

namespace streamsan::virtual_gpu {
namespace {

cudaMemoryType type_of(const void* memory) {
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, memory);
  return attributes.type;
}

// Reports a transfer that leaves its buffer. Returns whether it stays in mapped memory all the
// same.
bool check_bounds(const Footprint& bytes, Mode mode, cudaStream_t stream, const char* name) {
  const Range range = bytes.range();
  // Pinned memory may be a registered part of a larger buffer.
  if (type_of(reinterpret_cast<const void*>(range.begin)) == cudaMemoryTypeHost) return true;
  const std::optional<executor::BadAccess> fault = fault_of_transfer(range, mode);
  if (!fault) return true;
  driver::bad_access_made(on_current_device(stream), intern_name(name), {},
                          explain(*fault, std::as_bytes(std::span(&range.begin, 1))));
  return fault->fault != AddressFault::unallocated;
}

struct Copy {
  [[nodiscard]] Touched touched() const {
    return {{from.footprint(width, height).range()}, {to.footprint(width, height).range()}};
  }

  void run() const {
    const DriverAccess writable(to.footprint(width, height).range());
    const DriverAccess readable(from.footprint(width, height).range());
    for (std::size_t row = 0; row < height; ++row) std::memmove(to.at(row), from.at(row), width);
  }

  // The host may use pageable memory as soon as the call returns.
  void run_or_defer(StreamHandle stream, driver::Form form) const {
    if (!has_pending_work()) return run();
    const bool blocks =
        form == driver::Form::plain || type_of(to.first) == cudaMemoryTypeUnregistered;
    if (wait_for_bytes(stream, touched(), blocks ? Patience::endless : Patience::brief))
      return run();
    if (type_of(from.first) != cudaMemoryTypeUnregistered)
      return defer(stream, touched(), [*this] { run(); });
    const auto staged = std::make_shared<std::string>(width * height, '\0');
    const Rows staging{staged->data(), width};
    Copy{staging, from, width, height}.run();
    const Copy rest{to, staging, width, height};
    defer(stream, rest.touched(), [rest, staged] { rest.run(); });
  }

  Rows to;
  Rows from;
  std::size_t width;
  std::size_t height;
};

void fill_now(Rows to, Pattern pattern, std::size_t width, std::size_t height) {
  const DriverAccess writable(to.footprint(width, height).range());
  for (std::size_t row = 0; row < height; ++row) {
    char* first = to.at(row);
    if (pattern.bytes == 1) std::memset(first, static_cast<int>(pattern.value), width);
    for (std::size_t at = 0; pattern.bytes > 1 && at < width; at += pattern.bytes)
      std::memcpy(first + at, &pattern.value, pattern.bytes);
  }
}

cudaError_t copy_layers(const cudaMemcpy3DParms& p, cudaStream_t stream, driver::Form form) {
  if (p.srcArray != nullptr || p.dstArray != nullptr) return refuse("copies of CUDA arrays");
  for (std::size_t z = 0; z < p.extent.depth; ++z) {
    const auto layer = [&](const cudaPitchedPtr& all, const cudaPos& at) {
      return Rows{Rows{all.ptr, all.pitch}.at((at.z + z) * all.ysize + at.y) + at.x, all.pitch};
    };
    if (const cudaError_t error = copy(layer(p.dstPtr, p.dstPos), layer(p.srcPtr, p.srcPos),
                                       p.extent.width, p.extent.height, stream, form))
      return error;
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t copy(Rows to, Rows from, std::size_t width, std::size_t height, cudaStream_t stream,
                 driver::Form form, driver::SourceRead when) {
  const Footprint written = to.footprint(width, height);
  const Footprint read = from.footprint(width, height);
  if (written.range().empty()) return cudaSuccess;
  if (to.first == nullptr || from.first == nullptr) return fail(cudaErrorInvalidValue);
  if (!check_bounds(read, Mode::read, stream, "memcpy") ||
      !check_bounds(written, Mode::write, stream, "memcpy"))
    return fail(cudaErrorInvalidValue);
  enqueue(on_current_device(stream), cudaGraphNodeTypeMemcpy, written.range(),
          [=](StreamHandle running) { Copy{to, from, width, height}.run_or_defer(running, form); });
  if (form == driver::Form::plain && has_pending_work() &&
      type_of(to.first) != cudaMemoryTypeDevice)
    wait_for_stream(on_current_device(stream));
  driver::copied(on_current_device(stream), written, read, form, when);
  return take_failure();
}

cudaError_t fill(Rows to, Pattern pattern, std::size_t width, std::size_t height,
                 cudaStream_t stream, driver::Form form) {
  const Footprint written = to.footprint(width, height);
  if (!std::has_single_bit(pattern.bytes) || pattern.bytes > sizeof pattern.value ||
      (to.first == nullptr && !written.range().empty()) ||
      !check_bounds(written, Mode::write, stream, "memset"))
    return fail(cudaErrorInvalidValue);
  enqueue(on_current_device(stream), cudaGraphNodeTypeMemset, written.range(),
          [=](StreamHandle running) {
            run_or_defer(running, {.written = {written.range()}},
                         [=] { fill_now(to, pattern, width, height); });
          });
  driver::filled(on_current_device(stream), written, form);
  return cudaSuccess;
}

extern "C" {

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind) {
  return copy({dst}, {src}, count, 1, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind,
                            cudaStream_t stream) {
  return copy({dst}, {src}, count, 1, stream, driver::Form::async);
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int, const void* src, int, size_t count,
                                cudaStream_t stream) {
  return copy({dst}, {src}, count, 1, stream, driver::Form::async);
}

cudaError_t cudaMemcpy2DAsync(void* dst, size_t dpitch, const void* src, size_t spitch,
                              size_t width, size_t height, cudaMemcpyKind, cudaStream_t stream) {
  return copy({dst, dpitch}, {src, spitch}, width, height, stream, driver::Form::async);
}

cudaError_t cudaMemcpyPeer(void* dst, int, const void* src, int, size_t count) {
  return copy({dst}, {src}, count, 1, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                         size_t height, cudaMemcpyKind) {
  return copy({dst, dpitch}, {src, spitch}, width, height, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* p) {
  return copy_layers(*p, nullptr, driver::Form::plain);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t stream) {
  return copy_layers(*p, stream, driver::Form::async);
}

#if CUDART_VERSION >= 12080
#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void* const* dsts, const void* const* srcs, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes* attrs, size_t* attrsIdxs,
                                 size_t numAttrs, cudaStream_t stream) {
#else
cudaError_t cudaMemcpyBatchAsync(void** dsts, void** srcs, size_t* sizes, size_t count,
                                 cudaMemcpyAttributes* attrs, size_t* attrsIdxs, size_t numAttrs,
                                 size_t*, cudaStream_t stream) {
#endif
  if (stream == nullptr || numAttrs == 0) return fail(cudaErrorInvalidValue);
  for (std::size_t i = 0, kind = 0; i < count; ++i) {
    while (kind + 1 < numAttrs && attrsIdxs[kind + 1] <= i) ++kind;
    const cudaMemcpySrcAccessOrder order = attrs[kind].srcAccessOrder;
    const driver::SourceRead read =
        order == cudaMemcpySrcAccessOrderDuringApiCall ? driver::SourceRead::during_call
        : order == cudaMemcpySrcAccessOrderAny         ? driver::SourceRead::at_any_time
                                                       : driver::SourceRead::in_stream_order;
    if (const cudaError_t error =
            copy({dsts[i]}, {srcs[i]}, sizes[i], 1, stream, driver::Form::async, read))
      return error;
  }
  return cudaSuccess;
}
#endif

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill({devPtr, pitch}, {static_cast<std::uint32_t>(value)}, width, height, stream,
              driver::Form::async);
}

cudaError_t cudaMemset2D(void* devPtr, size_t pitch, int value, size_t width, size_t height) {
  return fill({devPtr, pitch}, {static_cast<std::uint32_t>(value)}, width, height, nullptr,
              driver::Form::plain);
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return cudaMemset2DAsync(devPtr, 0, value, count, 1, stream);
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return cudaMemset2D(devPtr, 0, value, count, 1);
}
}

}  // namespace streamsan::virtual_gpu
