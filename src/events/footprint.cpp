#include "events/footprint.h"

#include <numeric>

namespace streamsan {
namespace {

using Dimension = Footprint::Dimension;

// Two footprints share a byte exactly when  sum(stride_i * x_i) + r == target  has a solution with
// 0 <= x_i < count_i and 0 <= r <= slack. This searches from the largest stride down.
class OverlapSearch {
 public:
  OverlapSearch(const Footprint& first, const Footprint& second)
      : slack_(first.run() + second.run() - 2) {
    for (const Footprint* footprint : {&first, &second}) {
      for (const Dimension& dimension : footprint->dimensions()) add(dimension);
    }
    std::uint64_t reach = slack_;
    std::uint64_t divisor = 0;
    for (Term& term : std::span(terms_.data(), size_)) {
      term.reach_below = reach;
      reach += term.stride * term.last;
      divisor = std::gcd(divisor, term.stride);
      term.divisor = divisor;
    }
  }

  Overlap solve(std::uint64_t target) { return solve(size_, target); }

 private:
  struct Term {
    std::uint64_t stride = 0;
    std::uint64_t last = 0;
    std::uint64_t reach_below = 0;  // the most that the smaller terms and the slack can add
    std::uint64_t divisor = 0;      // of this stride and all smaller ones
  };

  void add(const Dimension& dimension) {
    std::size_t place = 0;
    while (place < size_ && terms_[place].stride < dimension.stride) ++place;
    if (place == size_ || terms_[place].stride != dimension.stride) {
      for (std::size_t i = size_++; i > place; --i) terms_[i] = terms_[i - 1];
      terms_[place] = {.stride = dimension.stride};
    }
    terms_[place].last += dimension.count - 1;
  }

  Overlap solve(std::size_t terms_left, std::uint64_t target) {
    if (terms_left == 0) return target <= slack_ ? Overlap::yes : Overlap::no;
    const Term& term = terms_[terms_left - 1];
    if (target % term.divisor > slack_) return Overlap::no;
    const std::uint64_t needed = target - std::min(target, term.reach_below);
    const std::uint64_t highest = std::min(term.last, target / term.stride);
    for (std::uint64_t x = (needed + term.stride - 1) / term.stride; x <= highest; ++x) {
      if (--steps_left_ < 0) return Overlap::undecided;
      const Overlap result = solve(terms_left - 1, target - x * term.stride);
      if (result != Overlap::no) return result;
    }
    return Overlap::no;
  }

  std::array<Term, 2 * Footprint::kMaxDimensions> terms_{};
  std::size_t size_ = 0;
  std::uint64_t slack_;
  int steps_left_ = 1 << 16;
};

// Those of the sorted ranges that intersect `range`.
std::span<const Range> within(std::span<const Range> ranges, Range range) {
  return {std::ranges::upper_bound(ranges, range.begin, {}, &Range::end),
          std::ranges::lower_bound(ranges, range.end, {}, &Range::begin)};
}

Overlap overlap_with_ranges(std::span<const Range> ranges, const Footprint& other) {
  Overlap result = Overlap::no;
  for (const Range range : within(ranges, other.range())) {
    const Overlap part = other.ranges().empty()                  ? overlap(Footprint(range), other)
                         : within(other.ranges(), range).empty() ? Overlap::no
                                                                 : Overlap::yes;
    if (part == Overlap::yes) return part;
    if (part == Overlap::undecided) result = part;
  }
  return result;
}

}  // namespace

Footprint Footprint::of_ranges(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> joined;
  for (Range range : ranges) {
    range = range.intersection({0, kAddressLimit - 1});
    if (range.empty()) continue;
    if (joined.empty() || range.begin > joined.back().end) joined.push_back(range);
    joined.back() = joined.back().hull(range);
  }
  if (joined.empty()) return {};
  Footprint result(joined.front().hull(joined.back()));
  if (joined.size() > 1)
    result.pattern_ = std::make_shared<Pattern>(Pattern{.ranges = std::move(joined)});
  return result;
}

bool Footprint::ranges_cover(const Footprint& other) const {
  const auto is_covered = [&](Range range) {
    const std::span<const Range> own = within(ranges(), range);
    return !own.empty() && own.front().contains(range);
  };
  if (!other.ranges().empty()) return std::ranges::all_of(other.ranges(), is_covered);
  return other.range_.empty() || is_covered(other.range_);
}

std::optional<Footprint> Footprint::strided(Address begin, std::uint64_t run,
                                            std::span<Dimension> dimensions) {
  if (begin >= kAddressLimit || run >= kAddressLimit - begin) return std::nullopt;
  if (run == 0 || std::ranges::any_of(dimensions, [](auto d) { return d.count == 0; })) {
    return Footprint({begin, begin});
  }
  std::sort(dimensions.begin(), dimensions.end(),
            [](const Dimension& a, const Dimension& b) { return a.stride < b.stride; });
  Footprint result({begin, begin + run});
  Pattern pattern{run};
  for (const Dimension& dimension : dimensions) {
    if (dimension.count == 1 || dimension.stride == 0) continue;
    if (dimension.count - 1 > (kAddressLimit - 1 - result.range_.end) / dimension.stride) {
      return std::nullopt;
    }
    const std::uint64_t reach = (dimension.count - 1) * dimension.stride;
    result.range_.end += reach;
    Dimension* inner = pattern.rank == 0 ? nullptr : &pattern.dimensions[pattern.rank - 1];
    if (inner == nullptr && dimension.stride <= pattern.run) {
      pattern.run += reach;
    } else if (inner != nullptr && dimension.stride == inner->stride * inner->count) {
      inner->count *= dimension.count;
    } else if (pattern.rank < kMaxDimensions) {
      pattern.dimensions[pattern.rank++] = dimension;
    } else {
      return std::nullopt;
    }
  }
  if (pattern.rank > 0) result.pattern_ = std::make_shared<Pattern>(std::move(pattern));
  return result;
}

Overlap overlap(const Footprint& first, const Footprint& second) {
  if (!first.range().intersects(second.range())) return Overlap::no;
  if (first.is_contiguous() && second.is_contiguous()) return Overlap::yes;
  if (!first.ranges().empty()) return overlap_with_ranges(first.ranges(), second);
  if (!second.ranges().empty()) return overlap_with_ranges(second.ranges(), first);
  // Counting `first` up from its first byte and `second` down from its last makes all terms add.
  return OverlapSearch(first, second).solve(second.range().end - 1 - first.range().begin);
}

}  // namespace streamsan
