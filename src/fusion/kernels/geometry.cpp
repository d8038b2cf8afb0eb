#include "fusion/kernels/geometry.h"

#include <bit>

#include "fusion/graph/dtypes.h"
#include "fusion/kernels/loop_order.h"

namespace streamsan::fusion {
namespace {

constexpr unsigned kVectorBytes = 16;
constexpr std::int64_t kWarp = 32;
// Measured on an H100. A block that fills its multiprocessor cannot overlap its loads with its
// sums.
constexpr std::int64_t kUsualThreads = 256;
constexpr std::int64_t kColumnThreads = 384;
constexpr std::int64_t kRowThreads = 512;
constexpr std::int64_t kMaxThreads = 1024;
constexpr std::int64_t kMaxCluster = 8;
constexpr std::int64_t kRowsToFillGpu = 256;
// Bytes for each thread: enough to keep DRAM busy, and as many as its registers can hold.
constexpr unsigned kLoadedAtOnce = 32;
constexpr unsigned kMostLoadedAtOnce = 192;
constexpr unsigned kColumnsOfThread = 8;
constexpr unsigned kMostVectors = 4;

// Threads that share a row merge by shuffles: within a power of two of lanes, or whole warps.
std::int64_t in_lanes(std::int64_t threads) {
  return threads < kWarp ? std::bit_ceil(static_cast<unsigned>(threads))
                         : divided_up(threads, kWarp) * kWarp;
}

class Layouter {
 public:
  Layouter(KernelBody& body, bool has_clusters) : body_(body), has_clusters_(has_clusters) {
    merge_loops(body);
    unsigned widest = 2;
    for (const Node& node : body.nodes) {
      const bool loads = node.kind == Node::Kind::load;
      if (loads && (node.loops & body.nodes[body.inner.back()].loops) != 0)
        loaded_bytes_ += bytes_of(node.dtype);
      if (!is_streamed(body, node)) continue;
      widest = std::max(widest, bytes_of(node.dtype));
      streams_ += loads ? 1 : 0;
    }
    vector_.width = kVectorBytes / widest;
    if (vector_.width == 8 && loaded_bytes_ * vector_.width > kMostLoadedAtOnce / 2)
      vector_.width /= 2;
    layout_.has_wide_indices = needs_wide_indices();
  }

  Geometry geometry() && {
    for (const Node& node : body_.nodes) {
      const std::optional<NodeId> loop = crossing_loop(body_, node);
      const bool has_columns = body_.split == KernelBody::Split::columns;
      if (!loop || (has_columns && body_.has(Node::Kind::reduce))) continue;
      move_beside_row(body_, loop);
      return tiles();
    }
    if (!body_.has_rows && !has_long_ragged_rows()) return flat();
    move_beside_row(body_, std::nullopt);
    choose_vectors_for_rows();
    if (body_.split == KernelBody::Split::columns) return columns();
    if (body_.split == KernelBody::Split::segments) return streamed(kUsualThreads, 1);
    return body_.has(Node::Kind::reduce) ? reduced_rows() : plain_rows();
  }

 private:
  [[nodiscard]] bool needs_wide_indices() const {
    constexpr std::int64_t kLimit = INT32_MAX - (1 << 26);  // the last block counts past the end
    return body_.rows() * body_.length() > kLimit ||
           std::ranges::any_of(body_.nodes, [&](const Node& node) {
             return body_.highest(node.index) > kLimit || node.extent > kLimit ||
                    node.index.constant < -kLimit;
           });
  }

  // Vectors would then cross from row to row, and a tensor with gaps need a division for each
  // element.
  [[nodiscard]] bool has_long_ragged_rows() const {
    const std::int64_t length = body_.nodes[body_.inner.back()].extent;
    const Vectorization vectorization(body_, vector_);
    return !vectorization.stays_in_loop() && length >= kUsualThreads &&
           std::ranges::any_of(body_.nodes, [&](const Node& node) {
             return node.has_index() && (is_streamed(body_, node) || !node.accesses_memory()) &&
                    !vectorization.is_dense(node.index);
           });
  }

  // What lies past the end of a row must not be taken for an index.
  void allow_partial_vectors(bool are_needed) {
    vector_.can_be_partial = are_needed;
    if (!are_needed || !Vectorization(body_, vector_).has_indirect_accesses()) return;
    vector_ = {.uses_tiles = vector_.uses_tiles};
  }

  [[nodiscard]] bool stores_one_by_one() const {
    const Vectorization vectorization(body_, vector_);
    return std::ranges::any_of(body_.nodes, [&](const Node& node) {
      return node.kind == Node::Kind::store && node.span == Span::element &&
             vectorization.reach(node) == Reach::gathered;
    });
  }

  // So many vectors for each thread, or fewer if their loads would not fit its registers.
  [[nodiscard]] unsigned fitting(unsigned vectors) const {
    while (vectors > 1 && vectors * vector_.width * loaded_bytes_ > kMostLoadedAtOnce) vectors /= 2;
    return vectors;
  }

  void choose_vectors_for_rows() {
    const Vectorization plain(body_, vector_);
    std::optional<NodeId> leader;
    for (const Node::Kind kind : {Node::Kind::store, Node::Kind::load}) {
      for (NodeId id = 0; id < body_.nodes.size() && !leader; ++id) {
        const Node& node = body_.nodes[id];
        if (node.kind == kind && is_streamed(body_, node) && plain.is_dense(node.index) &&
            node.alignment >= kVectorBytes && body_.has_only_loops(node.index))
          leader = id;
      }
    }
    // A thread's accumulators must meet the same columns in every row.
    if (leader && plain.reach(body_.nodes[*leader]) != Reach::vector &&
        body_.split != KernelBody::Split::columns)
      vector_.leader = leader;
    allow_partial_vectors(vector_.leader || body_.length() % vector_.width != 0);
    if (stores_one_by_one()) vector_ = {};
    layout_.vectors = fitting(vector_.width == 1 ? 8 : 2);
  }

  [[nodiscard]] std::int64_t threads_for_row() const {
    return divided_up(body_.length() + (vector_.leader ? vector_.width - 1 : 0),
                      std::int64_t{layout_.vectors} * vector_.width);
  }

  [[nodiscard]] bool passes_again() const {
    return std::ranges::any_of(body_.nodes, [&](const Node& node) {
      return node.kind == Node::Kind::reduce
                 ? node.pass > 1
                 : node.kind == Node::Kind::store && node.span != Span::row && node.pass > 0;
    });
  }

  Geometry flat() {
    allow_partial_vectors(body_.inner.size() == 1 ||
                          !Vectorization(body_, vector_).stays_in_loop());
    layout_.vectors =
        std::clamp(kLoadedAtOnce / std::max(1U, loaded_bytes_ * vector_.width), 1U, kMostVectors);
    bound(kUsualThreads, 1);
    return in_segments(kUsualThreads, 1, divided_up(threads_for_row(), kUsualThreads));
  }

  Geometry plain_rows() {
    const std::int64_t segments = divided_up(threads_for_row(), kUsualThreads);
    const std::int64_t across = in_lanes(divided_up(threads_for_row(), segments));
    bound(kUsualThreads, 1);
    return in_segments(across, kUsualThreads / across, segments);
  }

  Geometry reduced_rows() {
    // More for each thread takes longer to compile, so only long rows get it, if registers allow.
    const bool is_long = threads_for_row() > kRowThreads;
    if (is_long && !passes_again() && body_.rows() >= kRowsToFillGpu)
      return streamed(kRowThreads, 1);
    if (is_long && streams_ <= 2) layout_.vectors *= 2;
    const std::int64_t threads = threads_for_row();
    const bool is_lean = !is_long && streams_ <= 2 && vector_.width > 1 &&
                         !vector_.can_be_partial && body_.nodes.size() <= 32 &&
                         std::ranges::none_of(body_.nodes, [](const Node& node) {
                           return !node.is_position() && bytes_of(node.dtype) == 8;
                         });
    if (!is_long) bound(kRowThreads, is_lean ? 3 : 1);
    if (threads <= (has_clusters_ ? kRowThreads : kMaxThreads)) {
      const std::int64_t across = in_lanes(threads);
      return launched(across, std::max<std::int64_t>(1, kUsualThreads / 2 / across));
    }
    if (has_clusters_ && threads <= kMaxCluster * kMaxThreads) {
      const std::int64_t cluster =
          in_lanes(std::min(kMaxCluster, divided_up(threads, kUsualThreads)));
      const std::int64_t across = in_lanes(divided_up(threads, cluster));
      return in_cluster(across, 1, cluster);
    }
    layout_.vectors = std::max(2U, layout_.vectors / 2);
    return streamed(kMaxThreads, 1);
  }

  Geometry columns() {
    const bool reduces_rows = body_.has(Node::Kind::reduce);
    layout_.vectors = fitting(kColumnsOfThread / vector_.width);
    while (reduces_rows && threads_for_row() > kRowThreads) layout_.vectors *= 2;
    const std::int64_t across =
        in_lanes(reduces_rows ? threads_for_row() : std::min(kWarp, threads_for_row()));
    const std::int64_t segments = divided_up(threads_for_row(), across);

    across <= kColumnThreads ? bound(kColumnThreads, 2) : bound(kRowThreads, 1);
    const std::int64_t threads = segments > 1 ? kUsualThreads / 2 : kColumnThreads;
    return in_segments(across, std::max<std::int64_t>(1, threads / across), segments);
  }

  [[nodiscard]] bool can_have_tile_vectors() const {
    const NodeId across = body_.outer.back();
    const auto is_aligned = [&](const Affine::Term& term) {
      return term.node == across ? term.factor == 1 : term.factor % vector_.width == 0;
    };
    return body_.nodes[across].extent % vector_.width == 0 &&
           std::ranges::all_of(body_.nodes, [&](const Node& node) {
             return !crossing_loop(body_, node) ||
                    (node.alignment >= kVectorBytes && node.index.constant % vector_.width == 0 &&
                     std::ranges::all_of(node.index.terms, is_aligned));
           });
  }

  Geometry tiles() {
    const bool has_columns = body_.split == KernelBody::Split::columns;
    vector_.uses_tiles = true;
    while (vector_.width > 1 && kWarp * vector_.width >= 2 * body_.length()) vector_.width /= 2;
    allow_partial_vectors(body_.length() % vector_.width != 0);
    const std::int64_t across = vector_.width == 8 && !has_columns ? kWarp / 2 : kWarp;
    // The tile must leave enough shared memory for the merges.
    const bool merges_much = std::ranges::count(body_.nodes, Node::Kind::reduce, &Node::kind) > 3;
    const unsigned most_vectors = has_columns   ? std::min(2U, kColumnsOfThread / vector_.width)
                                  : merges_much ? 2
                                                : kMostVectors;
    while (threads_for_row() > across && layout_.vectors < fitting(most_vectors))
      layout_.vectors *= 2;
    layout_.has_tile_vectors = vector_.width > 1 && can_have_tile_vectors();
    bound(across * kTileRows, kMaxThreads / across / kTileRows);
    const std::int64_t segments = divided_up(threads_for_row(), across);
    if (!body_.has(Node::Kind::reduce) || (segments == 1 && body_.parts == 1))
      return in_segments(across, kTileRows, segments);
    if (has_clusters_ && segments <= kMaxCluster && passes_again())
      return in_cluster(across, kTileRows, in_lanes(segments));
    return streamed(across, kTileRows);
  }

  void bound(std::int64_t threads, unsigned blocks) {
    layout_.most_threads = threads;
    layout_.fewest_blocks = blocks;
  }

  Geometry streamed(std::int64_t across, std::int64_t down) {
    layout_.streams_rows = true;
    return body_.parts > 1 ? in_segments(across, down, body_.parts) : launched(across, down);
  }

  Geometry in_cluster(std::int64_t across, std::int64_t down, std::int64_t blocks) {
    layout_.has_clusters = true;

    geometry_.launch.cluster = blocks;
    return in_segments(across, down, blocks);
  }

  Geometry in_segments(std::int64_t across, std::int64_t down, std::int64_t segments) {
    layout_.has_segments = true;
    return launched(across, down, segments);
  }

  Geometry launched(std::int64_t across, std::int64_t down, std::int64_t segments = 1) {
    const std::int64_t tiles =
        body_.split == KernelBody::Split::columns ? body_.parts : divided_up(body_.rows(), down);
    if (tiles * segments > INT32_MAX) throw Unfusible("the tensors are too large for one grid");
    geometry_.segments = segments;
    geometry_.launch.blocks = tiles * segments;
    geometry_.launch.threads = {static_cast<unsigned>(across), static_cast<unsigned>(down)};
    return geometry_;
  }

  KernelBody& body_;
  bool has_clusters_;
  unsigned streams_ = 0;
  unsigned loaded_bytes_ = 0;  // that are loaded for each point
  Geometry geometry_;
  LayoutClass& layout_ = geometry_.layout;
  VectorShape& vector_ = layout_.vector;
};

}  // namespace

Geometry lay_out(KernelBody& body, bool has_clusters) {
  return Layouter(body, has_clusters).geometry();
}

}  // namespace streamsan::fusion
