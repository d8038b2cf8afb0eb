#include "fusion/kernels/geometry.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "fusion/graph/dtypes.h"
#include "fusion/graph/layout.h"

namespace streamsan::fusion {
namespace {

constexpr unsigned kVectorBytes = 16;
constexpr std::int64_t kWarp = 32;
// Measured on an H100. A block that fills its multiprocessor cannot overlap its loads with its
// sums.
constexpr unsigned kUsualThreads = 256;
constexpr std::int64_t kRowThreads = 512;
constexpr std::int64_t kMaxThreads = 1024;
constexpr std::int64_t kMaxCluster = 8;
// With fewer long rows than this, most of the GPU would idle.
constexpr std::int64_t kFewestLongRows = 16;

std::int64_t divided_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// Drops dimensions of size one, and joins neighbours that are contiguous in every tensor.
void merge_dimensions(const KernelBody& body, Geometry& geometry) {
  std::vector<std::size_t> order(body.sizes.size() - (body.reduces ? 1 : 0));
  std::iota(order.begin(), order.end(), 0);
  const Sizes& leading = std::ranges::find(body.ports, true, &Port::is_written)->strides;
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t d) { return leading[d]; });
  geometry.strides.resize(body.ports.size());
  const auto append = [&](std::int64_t size, auto&& stride_of) {
    geometry.sizes.push_back(size);
    for (std::size_t p = 0; p < body.ports.size(); ++p)
      geometry.strides[p].push_back(stride_of(body.ports[p]));
  };
  for (const std::size_t d : order) {
    if (body.sizes[d] == 1) continue;
    bool joins = !geometry.sizes.empty();
    for (std::size_t p = 0; joins && p < body.ports.size(); ++p) {
      joins = geometry.strides[p].back() == body.ports[p].strides[d] * body.sizes[d];
    }
    std::int64_t size = body.sizes[d];
    if (joins) {
      size *= geometry.sizes.back();
      geometry.sizes.pop_back();
      for (Sizes& strides : geometry.strides) strides.pop_back();
    }
    append(size, [&](const Port& port) { return port.strides[d]; });
  }
  if (geometry.sizes.empty()) append(1, [&](const Port&) { return body.reduces ? 0 : 1; });
  geometry.layout.rank = geometry.sizes.size();
  if (body.reduces) append(body.sizes.back(), [](const Port& port) { return port.strides.back(); });
}

bool needs_wide_indices(const Geometry& geometry) {
  constexpr std::int64_t kLimit = INT32_MAX - (1 << 20);  // the last block counts past the end
  const auto reaches_far = [&](const Sizes& strides) {
    std::int64_t last = 0;
    for (std::size_t d = 0; d < strides.size(); ++d) last += (geometry.sizes[d] - 1) * strides[d];
    return last > kLimit;
  };
  return element_count(geometry.sizes) > kLimit ||
         std::ranges::any_of(geometry.strides, reaches_far);
}

class Layouter {
 public:
  Layouter(const KernelBody& body, const std::vector<unsigned>& alignments)
      : body_(body), alignments_(alignments) {
    merge_dimensions(body, geometry_);
    layout_.has_wide_indices = needs_wide_indices(geometry_);
    unsigned widest = 2;
    for (std::size_t p = 0; p < body.ports.size(); ++p) {
      layout_.ports.push_back({.is_streamed = is_streamed(p)});
      if (layout_.ports[p].is_streamed) widest = std::max(widest, bytes(p));
    }
    layout_.width = kVectorBytes / widest;
  }

  Geometry flat() {
    const Sizes dense = contiguous_strides(geometry_.sizes);
    const bool vectors_stay_in_rows = geometry_.sizes.back() % layout_.width == 0;
    for (std::size_t p = 0; p < body_.ports.size(); ++p) {
      const Sizes& strides = geometry_.strides[p];
      Reach& reach = layout_.ports[p].reach = Reach::gathered;
      if (vectors_stay_in_rows && strides.back() == 0) reach = Reach::repeated;
      if (vectors_stay_in_rows && has_aligned_rows(p)) reach = Reach::vector;
      if (strides == dense && is_aligned(p)) reach = Reach::dense;
      if (strides == Sizes(strides.size(), 0)) reach = Reach::uniform;
    }
    return launched({blocks(element_count(geometry_.sizes), kUsualThreads * layout_.width),
                     {kUsualThreads, 1}});
  }

  Geometry rows(bool has_clusters) {
    choose_row_reaches();
    const std::int64_t rows = element_count(geometry_.sizes) / geometry_.sizes.back();
    const std::int64_t threads = divided_up(span(), layout_.vectors * layout_.width);
    const auto in_warps = [](std::int64_t count) {
      return static_cast<unsigned>(divided_up(count, kWarp) * kWarp);
    };
    if (threads <= (has_clusters ? kRowThreads : kMaxThreads)) {
      layout_.walk = Walk::rows;
      const unsigned across =
          threads < kWarp ? std::bit_ceil(static_cast<unsigned>(threads)) : in_warps(threads);
      const unsigned down = std::max(1U, kUsualThreads / 2 / across);
      return launched({blocks(rows, down), {across, down}});
    }
    if (has_clusters && threads <= kMaxCluster * kMaxThreads) {
      layout_.walk = Walk::cluster_rows;
      const auto cluster = std::bit_ceil(
          static_cast<unsigned>(std::min(kMaxCluster, divided_up(threads, kUsualThreads))));
      return launched(
          {blocks(rows * cluster, 1), {in_warps(divided_up(threads, cluster)), 1}, cluster});
    }
    if (rows < kFewestLongRows)
      throw Unfusible("so few rows of this length would leave the GPU idle");
    layout_.walk = Walk::long_rows;
    layout_.vectors = std::max(1U, layout_.vectors / 2);
    return launched({blocks(rows, 1), {kMaxThreads, 1}});
  }

 private:
  [[nodiscard]] unsigned bytes(std::size_t p) const {
    return bytes_of(body_.steps[body_.ports[p].step].type.dtype);
  }

  // By the rank too, so that a weight does not change its class with a batch of one.
  [[nodiscard]] bool is_streamed(std::size_t p) const {
    const Port& port = body_.ports[p];
    if (!port.is_written && body_.steps[port.step].type.sizes.size() != body_.sizes.size())
      return false;
    for (std::size_t d = 0; d < body_.sizes.size(); ++d) {
      if (body_.sizes[d] != 1 && port.strides[d] == 0) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_aligned(std::size_t p) const {
    return alignments_[p] >= std::min(kVectorBytes, bytes(p) * layout_.width);
  }

  [[nodiscard]] bool has_aligned_rows(std::size_t p) const {
    const Sizes& strides = geometry_.strides[p];
    return strides.back() == 1 && is_aligned(p) &&
           std::all_of(strides.begin(), strides.end() - 1,
                       [&](std::int64_t each) { return each % layout_.width == 0; });
  }

  [[nodiscard]] std::int64_t span() const {
    return geometry_.sizes.back() + (layout_.has_ragged_rows ? layout_.width - 1 : 0);
  }

  // Whether its rows begin at the same places within vectors as those of port `leader`.
  [[nodiscard]] bool is_in_step(std::size_t p, std::size_t leader) const {
    const auto same_place = [&](std::int64_t a, std::int64_t b) {
      return (a - b) % layout_.width == 0;
    };
    return geometry_.strides[p].back() == 1 && is_aligned(p) &&
           std::ranges::equal(geometry_.strides[p], geometry_.strides[leader], same_place);
  }

  void choose_row_reaches() {
    std::vector<std::size_t> contiguous;
    unsigned streams = 0;
    for (std::size_t p = 0; p < body_.ports.size(); ++p) {
      if (!layout_.ports[p].is_streamed) continue;
      if (geometry_.strides[p].back() == 1) contiguous.push_back(p);
      streams += body_.ports[p].is_written ? 0 : 1;
    }
    const auto all = [&](auto&& test) { return std::ranges::all_of(contiguous, test); };
    const bool is_even = geometry_.sizes.back() % layout_.width == 0 &&
                         all([&](std::size_t p) { return has_aligned_rows(p); });
    layout_.has_ragged_rows = !is_even && !contiguous.empty() &&
                              all([&](std::size_t p) { return is_in_step(p, contiguous[0]); });
    const bool is_wide = is_even || layout_.has_ragged_rows;
    layout_.vectors = is_wide ? 2 : 8;
    if (!is_wide) layout_.width = 1;
    // More for each thread takes longer to compile, so only long rows get it, if registers allow.
    const bool is_long = span() > kRowThreads * layout_.vectors * layout_.width;
    if (is_long && streams <= 2) layout_.vectors *= 2;
    layout_.is_lean = is_even && !is_long && streams <= 2 && body_.steps.size() <= 20 &&
                      std::ranges::none_of(body_.steps, [](const Step& step) {
                        return bytes_of(step.type.dtype) == 8;
                      });
    for (std::size_t p = 0; p < body_.ports.size(); ++p) {
      const bool has_vectors =
          layout_.has_ragged_rows ? std::ranges::count(contiguous, p) > 0 : has_aligned_rows(p);
      layout_.ports[p].reach = geometry_.strides[p].back() == 0 ? Reach::uniform
                               : has_vectors                    ? Reach::vector
                                                                : Reach::gathered;
    }
  }

  static unsigned blocks(std::int64_t items, std::int64_t per_block) {
    if (divided_up(items, per_block) > INT32_MAX)
      throw Unfusible("the tensors are too large for one grid");
    return divided_up(items, per_block);
  }

  Geometry launched(LaunchShape launch) {
    geometry_.launch = launch;
    return std::move(geometry_);
  }

  const KernelBody& body_;
  const std::vector<unsigned>& alignments_;
  Geometry geometry_;
  LayoutClass& layout_ = geometry_.layout;
};

}  // namespace

Geometry lay_out(const KernelBody& body, const std::vector<unsigned>& alignments,
                 bool has_clusters) {
  Layouter layouter(body, alignments);
  return body.reduces ? layouter.rows(has_clusters) : layouter.flat();
}

}  // namespace streamsan::fusion
