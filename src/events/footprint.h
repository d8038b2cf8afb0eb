#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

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
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  [[nodiscard]] bool intersects(Range other) const { return !intersection(other).empty(); }
  bool operator==(const Range&) const = default;
};

// A set of bytes: one contiguous run that is repeated along up to four dimensions, or else a list
// of ranges. Most are contiguous, so the others keep their pattern apart, shared by their copies.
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
  explicit Footprint(Range range) : range_(range) {}

  // Reorders and merges `dimensions`. Returns nothing if more than kMaxDimensions remain, or if the
  // bytes would pass kAddressLimit.
  static std::optional<Footprint> strided(Address begin, std::uint64_t run,
                                          std::span<Dimension> dimensions);
  // In any order, and they may overlap.
  static Footprint of_ranges(std::vector<Range> ranges);

  // From its first byte to its last.
  [[nodiscard]] Range range() const { return range_; }
  [[nodiscard]] std::uint64_t run() const { return pattern_ ? pattern_->run : range_.size(); }
  [[nodiscard]] bool is_contiguous() const { return !pattern_; }
  // Sorted, with gaps between them. Empty for a contiguous or strided footprint.
  [[nodiscard]] std::span<const Range> ranges() const {
    return pattern_ ? std::span(pattern_->ranges) : std::span<const Range>();
  }
  // By increasing stride.
  [[nodiscard]] std::span<const Dimension> dimensions() const {
    return pattern_ ? std::span(pattern_->dimensions.data(), pattern_->rank)
                    : std::span<const Dimension>();
  }

  // May say no where an intricate pattern does cover `other`; never says yes wrongly.
  [[nodiscard]] bool covers(const Footprint& other) const {
    if (is_contiguous()) return range_.contains(other.range_);
    return ranges().empty() ? *this == other : ranges_cover(other);
  }

  bool operator==(const Footprint& other) const {
    if (range_ != other.range_) return false;
    return pattern_ && other.pattern_ ? *pattern_ == *other.pattern_ : pattern_ == other.pattern_;
  }

 private:
  struct Pattern {
    std::uint64_t run = 0;
    std::size_t rank = 0;
    std::array<Dimension, kMaxDimensions> dimensions{};
    std::vector<Range> ranges;
    bool operator==(const Pattern&) const = default;
  };

  [[nodiscard]] bool ranges_cover(const Footprint& other) const;

  Range range_;
  std::shared_ptr<const Pattern> pattern_;
};

enum class Overlap : std::uint8_t { no, yes, undecided };

// Exact, but gives up after a bounded search: the general problem is NP-complete.
Overlap overlap(const Footprint& first, const Footprint& second);

}  // namespace streamsan
