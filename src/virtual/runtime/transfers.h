#pragma once

#include <cuda_runtime_api.h>

#include "capture/inputs/driver_work.h"
#include "virtual/runtime/devices.h"

namespace streamsan::virtual_gpu {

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

// The lowest bytes of the value, over and over.
struct Pattern {
  std::uint32_t value = 0;
  std::size_t bytes = 1;
};

// Widths are in bytes.
cudaError_t copy(Rows to, Rows from, std::size_t width, std::size_t height, cudaStream_t stream,
                 driver::Form form, driver::SourceRead when = driver::SourceRead::in_stream_order);
cudaError_t fill(Rows to, Pattern pattern, std::size_t width, std::size_t height,
                 cudaStream_t stream, driver::Form form);

}  // namespace streamsan::virtual_gpu
