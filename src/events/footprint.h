#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "events/ids.h"

namespace streamsan {

// The bytes in [begin, end).
struct Range {
  Address begin = 0;
  Address end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] bool contains(Address address) const { return begin <= address && address < end; }
  [[nodiscard]] bool contains(Range other) const {
    return begin <= other.begin && other.end <= end;
  }
  [[nodiscard]] Range intersection(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  [[nodiscard]] Range hull(Range other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  [[nodiscard]] bool intersects(Range other) const { return !intersection(other).empty(); }
  bool operator==(const Range&) const = default;
};

// A strided set of bytes: one contiguous run, repeated along up to four dimensions.
class Footprint {
 public:
  struct Dimension {
    std::uint64_t count = 0;
    std::uint64_t stride = 0;  // in bytes
    bool operator==(const Dimension&) const = default;
  };
  static constexpr std::size_t kMaxDimensions = 4;
  // No address reaches this, so sums of two extents cannot overflow.
  static constexpr Address kAddressLimit = Address{1} << 62;

  Footprint() = default;
  explicit Footprint(Range range) : range_(range), run_(range.size()) {}

  // Reorders and merges `dimensions`. Gives nothing if more than kMaxDimensions remain, or if the
  // bytes would pass kAddressLimit.
  static std::optional<Footprint> strided(Address begin, std::uint64_t run,
                                          std::span<Dimension> dimensions);

  [[nodiscard]] Range range() const { return range_; }
  [[nodiscard]] std::uint64_t run() const { return run_; }
  [[nodiscard]] bool is_contiguous() const { return rank_ == 0; }
  // By increasing stride.
  [[nodiscard]] std::span<const Dimension> dimensions() const {
    return {dimensions_.data(), rank_};
  }

  // May say no where an intricate pattern does cover `other`; never says yes wrongly.
  [[nodiscard]] bool covers(const Footprint& other) const {
    return is_contiguous() ? range_.contains(other.range_) : *this == other;
  }

  bool operator==(const Footprint&) const = default;

 private:
  Range range_;
  std::uint64_t run_ = 0;
  std::size_t rank_ = 0;
  std::array<Dimension, kMaxDimensions> dimensions_{};
};

enum class Overlap : std::uint8_t { no, yes, undecided };

// Exact, but gives up after a bounded search: the general problem is NP-complete.
Overlap overlap(const Footprint& first, const Footprint& second);

}  // namespace streamsan
