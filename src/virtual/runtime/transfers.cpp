#include <cstring>

#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/graphs.h"

namespace streamsan::virtual_gpu {
namespace {

struct Rows {
  const void* first;
  std::size_t pitch = 0;

  [[nodiscard]] char* at(std::size_t row) const {
    return const_cast<char*>(static_cast<const char*>(first)) + row * pitch;
  }
  [[nodiscard]] Footprint footprint(std::size_t width, std::size_t height) const {
    Footprint::Dimension rows{height, pitch};
    return Footprint::strided(handle_of(first), width, {&rows, 1}).value_or(Footprint{});
  }
};

cudaMemoryType type_of(const void* memory) {
  cudaPointerAttributes attributes{};
  cudaPointerGetAttributes(&attributes, memory);
  return attributes.type;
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

cudaError_t copy(Rows to, Rows from, std::size_t width, std::size_t height, cudaStream_t stream,
                 driver::Form form) {
  const Footprint written = to.footprint(width, height);
  const Footprint read = from.footprint(width, height);
  if (written.range().empty()) return cudaSuccess;
  if (to.first == nullptr || from.first == nullptr) return fail(cudaErrorInvalidValue);
  enqueue(on_current_device(stream), written.range(),
          [=](StreamHandle running) { Copy{to, from, width, height}.run_or_defer(running, form); });
  if (form == driver::Form::plain && has_pending_work() &&
      type_of(to.first) != cudaMemoryTypeDevice)
    wait_for_stream(on_current_device(stream));
  driver::copied(on_current_device(stream), written, read, form);
  return take_failure();
}

cudaError_t fill(void* memory, int value, std::size_t bytes, cudaStream_t stream,
                 driver::Form form) {
  const Footprint written = Rows{memory}.footprint(bytes, 1);
  enqueue(on_current_device(stream), written.range(), [=](StreamHandle running) {
    run_or_defer(running, {.written = {written.range()}}, [=] {
      const DriverAccess writable(written.range());
      std::memset(memory, value, bytes);
    });
  });
  driver::filled(on_current_device(stream), written, form);
  return cudaSuccess;
}

}  // namespace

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

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return fill(devPtr, value, count, stream, driver::Form::async);
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return fill(devPtr, value, count, nullptr, driver::Form::plain);
}
}

}  // namespace streamsan::virtual_gpu
