#pragma once

// What a collective is, and NCCL's rules for it. The real GPU and the virtual one share them.

#include <cstdint>
#include <string>
#include <string_view>

namespace streamsan {

// Recordings hold these three: only append.
enum class CollectiveKind : std::uint8_t {
  init,   // of a communicator, which all its ranks take part in
  split,  // of a communicator into new ones
  all_reduce,
  broadcast,
  reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  gather,
  scatter,
  send,
  receive,
};
// Numbered as in NCCL.
enum class ElementType : std::uint8_t {
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16,
  float8_e4m3,
  float8_e5m2,
  unknown,
};
enum class Reduction : std::uint8_t { sum, product, max, min, average, premultiplied_sum };

// What the ranks must agree on.
struct CollectiveSpec {
  CollectiveKind kind = CollectiveKind::init;
  ElementType type = ElementType::int8;
  Reduction reduction = Reduction::sum;
  std::uint64_t count = 0;  // of the elements in one rank's part
  std::uint32_t peer = 0;   // or the root

  [[nodiscard]] bool is_point_to_point() const { return kind >= CollectiveKind::send; }
  [[nodiscard]] bool reduces() const;
  [[nodiscard]] bool has_root() const;
  [[nodiscard]] std::uint64_t part_bytes() const;
  // The sizes of the rank's two buffers. Zero for one that it does not use.
  [[nodiscard]] std::uint64_t input_bytes(std::uint32_t rank, std::uint32_t ranks) const;
  [[nodiscard]] std::uint64_t output_bytes(std::uint32_t rank, std::uint32_t ranks) const;

  // Whether the two calls can be each other's counterparts.
  [[nodiscard]] bool matches(const CollectiveSpec& other) const;
  bool operator==(const CollectiveSpec&) const = default;
};

// Whether a send ends before its receive begins, given how many were sent and received between the
// two ranks before. NCCL promises that for none, but it holds a few small ones once the first has
// connected the ranks, and programs rely on it.
bool is_buffered(const CollectiveSpec& send, std::uint64_t sent, std::uint64_t received);
inline constexpr std::uint64_t kBufferedSends = 8;

std::string_view name_of(CollectiveKind kind);
// "all_reduce (sum) of 1024 float32"
std::string describe(const CollectiveSpec& spec);

}  // namespace streamsan
