#include "events/measured_access.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxRanges = 1 << 18;

// Finds one dimension after another, from the innermost.
std::optional<Footprint> as_strided(std::span<const Range> ranges) {
  std::vector<Footprint::Dimension> dimensions;
  const std::uint64_t run = ranges[0].size();
  if (std::ranges::count(ranges, run, &Range::size) != std::ssize(ranges)) return std::nullopt;
  for (std::size_t step = 1; step < ranges.size(); step *= dimensions.back().count) {
    const std::uint64_t stride = ranges[step].begin - ranges[0].begin;
    const auto follows = [&](std::size_t at) {
      return ranges[at].begin - ranges[at - step].begin == stride;
    };
    std::size_t period = 2 * step;
    while (period < ranges.size() && follows(period)) period += step;
    if (ranges.size() % period != 0 || dimensions.size() == Footprint::kMaxDimensions)
      return std::nullopt;
    for (std::size_t at = step; at < ranges.size(); at += step) {
      if (at % period != 0 && !follows(at)) return std::nullopt;
    }
    dimensions.push_back({period / step, stride});
  }
  return Footprint::strided(ranges[0].begin, run, dimensions);
}

}  // namespace

Access access_to(Mode mode, std::vector<Range> ranges) {
  Footprint bytes = Footprint::of_ranges(std::move(ranges));
  if (bytes.is_contiguous()) return {mode, Extent::exact, std::move(bytes)};
  if (auto regular = as_strided(bytes.ranges())) return {mode, Extent::exact, std::move(*regular)};
  if (bytes.ranges().size() > kMaxRanges) return {mode, Extent::guessed, Footprint(bytes.range())};
  return {mode, Extent::exact, std::move(bytes)};
}

}  // namespace streamsan
