#pragma once

// streamsan's public C++ API. Every call does nothing in a program that is not being checked.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace streamsan {

// Bytes that a kernel is sure to touch.
struct Buffer {
  const void* data = nullptr;
  std::size_t bytes = 0;
  bool written = false;
};

inline Buffer reads(const void* data, std::size_t bytes) { return {data, bytes, false}; }
inline Buffer writes(const void* data, std::size_t bytes) { return {data, bytes, true}; }

// The same for a tensor's elements, whose strides count elements and are not negative.
struct StridedBuffer {
  const void* data = nullptr;
  std::size_t element_bytes = 0;
  std::span<const std::int64_t> sizes;
  std::span<const std::int64_t> strides;
  bool written = false;
};

// Whether the program is being checked, so that a declaration is worth making.
bool is_checking() noexcept;

// While this lives, the kernels that its thread launches touch exactly these buffers:
//
//   streamsan::Declaration touched("scale", {streamsan::reads(x, n), streamsan::writes(y, n)});
//   scale<<<grid, block, 0, stream>>>(x, y);
class Declaration {
 public:
  Declaration(std::string_view name, std::span<const Buffer> buffers) noexcept;
  Declaration(std::string_view name, std::initializer_list<Buffer> buffers) noexcept
      : Declaration(name, std::span(buffers.begin(), buffers.size())) {}
  Declaration(std::string_view name, std::span<const StridedBuffer> buffers) noexcept;
  // Of each buffer in `indexed`, they touch only some elements, as a lookup in a table does.
  Declaration(std::string_view name, std::span<const StridedBuffer> buffers,
              std::span<const StridedBuffer> indexed) noexcept;
  Declaration(const Declaration&) = delete;
  Declaration& operator=(const Declaration&) = delete;
  ~Declaration();

 private:
  bool open_ = false;
};

// Gives a cudaStream_t the name that reports call it by.
void name(const void* stream, std::string_view name, int device = 0);

}  // namespace streamsan
