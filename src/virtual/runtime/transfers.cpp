#include <cstring>

#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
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

cudaError_t copy(Rows to, Rows from, std::size_t width, std::size_t height, cudaStream_t stream,
                 driver::Form form) {
  const Footprint written = to.footprint(width, height);
  const Footprint read = from.footprint(width, height);
  if (written.range().empty()) return cudaSuccess;
  if (to.first == nullptr || from.first == nullptr) return fail(cudaErrorInvalidValue);
  enqueue(handle_of(stream), written.range(), [=] {
    const DriverAccess writable(written.range());
    const DriverAccess readable(read.range());
    for (std::size_t row = 0; row < height; ++row) std::memmove(to.at(row), from.at(row), width);
  });
  driver::copied(on_current_device(stream), written, read, form);
  return cudaSuccess;
}

cudaError_t fill(void* memory, int value, std::size_t bytes, cudaStream_t stream,
                 driver::Form form) {
  const Footprint written = Rows{memory}.footprint(bytes, 1);
  enqueue(handle_of(stream), written.range(), [=] {
    const DriverAccess writable(written.range());
    std::memset(memory, value, bytes);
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
