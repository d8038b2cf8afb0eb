// The nodes that cannot move divide the run into slots. Each fusible node has a range of slots:
// after its operands, and before its users. Two clusters can join if their ranges overlap, and
// those that pass the most bytes to each other get the first chance.

#include "fusion/graph/clustering.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

namespace streamsan::fusion {
namespace {

using Role = Candidate::Role;

// Moving an op far keeps its operands or its result alive for long.
constexpr std::size_t kFarthestMove = 24;
// Sharing less than one part in so many of what they read is no reason to move two ops together.
constexpr std::int64_t kLeastShare = 8;
// A batch of copies should find its results, or its sources, still in the L2 cache.
constexpr std::int64_t kBatchBytes = 64 << 20;
constexpr std::size_t kLargestBatch = 32;

struct Use {
  std::size_t source = 0;  // the node behind any views
  std::int64_t bytes = 0;
};

struct Edge {
  std::size_t from = 0;
  std::size_t to = 0;
  std::int64_t bytes = 0;
};

struct Range {
  std::size_t first = 0;
  std::size_t last = 0;
};

class Clusterer {
 public:
  explicit Clusterer(const std::vector<Candidate>& nodes)
      : nodes_(nodes), uses_(nodes.size()), states_(nodes.size()) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      find_uses(i);
      states_[i] = {.leader = i, .members = {i}, .written = {fixed_.size(), fixed_.size()}};
      if (!is_fusible(nodes[i].role) && !is_repeatable(nodes[i].role)) fixed_.push_back(i);
    }
    find_ranges();
  }

  std::vector<Cluster> clusters() && {
    std::vector<Edge> readers = edges_between_readers();
    for (std::vector<Edge>* edges : {&edges_, &readers}) {
      std::ranges::stable_sort(*edges, std::greater{}, &Edge::bytes);
      for (const Edge& edge : *edges) {
        if (edge.bytes > 0 && are_near(edge.from, edge.to)) try_join(edge.from, edge.to);
      }
    }
    batch_copies();
    for (const std::size_t i : fusible_) {
      const State& state = state_of(i);
      const std::size_t slot = std::clamp(state.written.last, state.free.first, state.free.last);
      confine(i, {slot, slot});
    }
    // Within a slot, nothing orders one cluster before another.
    for (const Edge& edge : edges_) try_join(edge.from, edge.to);
    std::vector<Cluster> clusters;
    fixed_.push_back(nodes_.size());
    for (const std::size_t i : fusible_) {
      if (states_[i].leader != i) continue;
      std::ranges::sort(states_[i].members);
      clusters.push_back({fixed_[states_[i].free.first], std::move(states_[i].members)});
    }
    return clusters;
  }

 private:
  // The last three count only for a cluster's leader.
  struct State {
    std::size_t leader = 0;
    std::vector<std::size_t> earlier;  // the fusible nodes that it must follow
    std::vector<std::size_t> later;
    std::vector<std::size_t> members;
    Range written;  // where the program has them
    Range free;     // where they may go
  };

  State& state_of(std::size_t node) { return states_[states_[node].leader]; }

  void find_uses(std::size_t i) {
    for (const std::size_t operand : nodes_[i].operands) {
      const Candidate& given = nodes_.at(operand);
      if (!is_repeatable(given.role)) uses_[i].push_back({operand, given.bytes});
      for (Use use : is_repeatable(given.role) ? uses_[operand] : std::vector<Use>{}) {
        if (given.role == Role::view) use.bytes = std::min(use.bytes, given.bytes);
        uses_[i].push_back(use);
      }
    }
  }

  void order(std::size_t from, std::size_t to, std::int64_t bytes) {
    Range& after = states_[to].free;
    Range& before = states_[from].free;
    if (!is_fusible(nodes_[from].role)) {
      after.first = std::max(after.first, states_[from].written.first + 1);
    } else if (!is_fusible(nodes_[to].role)) {
      before.last = std::min(before.last, states_[to].written.first);
    } else {
      after.first = std::max(after.first, before.first);
      states_[from].later.push_back(to);
      states_[to].earlier.push_back(from);
      edges_.push_back({from, to, bytes});
    }
  }

  void find_ranges() {
    std::optional<std::size_t> barrier;
    std::optional<std::size_t> random;
    std::size_t before_barrier = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (is_repeatable(nodes_[i].role)) continue;
      states_[i].free.last = fixed_.size();
      for (const Use& use : uses_[i]) order(use.source, i, use.bytes);
      if (barrier) order(*barrier, i, 0);
      if (nodes_[i].is_random && random) order(*random, i, 0);
      if (nodes_[i].is_random) random = i;
      if (is_fusible(nodes_[i].role)) fusible_.push_back(i);
      if (nodes_[i].role != Role::barrier) continue;
      barrier = i;
      while (before_barrier < fusible_.size()) order(fusible_[before_barrier++], i, 0);
    }
    for (const std::size_t i : std::views::reverse(fusible_)) {
      State& state = states_[i];
      std::size_t first_user = fixed_.size();
      for (const std::size_t user : state.later) {
        state.free.last = std::min(state.free.last, states_[user].free.last);
        first_user = std::min(first_user, states_[user].written.first);
      }
      // An op that takes no more bytes than it makes can wait for its users at no cost.
      if (!state.later.empty() && bytes_read_by(i) <= nodes_[i].bytes)
        state.written.first = state.written.last = std::min(first_user, state.free.last);
    }
  }

  [[nodiscard]] std::int64_t bytes_read_by(std::size_t node) const {
    std::int64_t bytes = 0;
    for (const Use& use : uses_[node]) bytes += use.bytes;
    return bytes;
  }

  // Two ops that read one tensor can share the pass over it.
  [[nodiscard]] std::vector<Edge> edges_between_readers() const {
    std::vector<Edge> edges;
    std::map<std::size_t, std::size_t> last_readers;
    for (const std::size_t i : fusible_) {
      for (const Use& use : uses_[i]) {
        const auto [reader, is_first] = last_readers.try_emplace(use.source, i);
        const std::size_t other = std::exchange(reader->second, i);
        const bool matters =
            kLeastShare * use.bytes >= std::min(bytes_read_by(other), bytes_read_by(i));
        if (!is_first && matters) edges.push_back({other, i, use.bytes});
      }
    }
    return edges;
  }

  bool are_near(std::size_t a, std::size_t b) {
    const Range one = state_of(a).written;
    const Range other = state_of(b).written;
    return std::max(one.last, other.last) - std::min(one.first, other.first) <= kFarthestMove;
  }

  bool try_join(std::size_t a, std::size_t b) {
    if (state_of(a).members.size() < state_of(b).members.size()) std::swap(a, b);
    State& kept = state_of(a);
    State& joined = state_of(b);
    const Range both{std::max(kept.free.first, joined.free.first),
                     std::min(kept.free.last, joined.free.last)};
    if (&kept == &joined || both.first > both.last) return false;
    confine(a, both);
    confine(b, both);
    kept.written = {std::min(kept.written.first, joined.written.first),
                    std::max(kept.written.last, joined.written.last)};
    for (const std::size_t member : std::exchange(joined.members, {})) {
      kept.members.push_back(member);
      states_[member].leader = kept.leader;
    }
    return true;
  }

  // Narrows a cluster's range, and with it those of the clusters around it.
  void confine(std::size_t node, Range range) {
    for (std::vector<std::pair<std::size_t, Range>> pending{{node, range}}; !pending.empty();) {
      const auto [next, limits] = pending.back();
      pending.pop_back();
      State& state = state_of(next);
      const bool starts_later = limits.first > state.free.first;
      const bool ends_sooner = limits.last < state.free.last;
      if (starts_later) state.free.first = limits.first;
      if (ends_sooner) state.free.last = limits.last;
      if (!starts_later && !ends_sooner) continue;
      for (const std::size_t member : state.members) {
        for (const std::size_t user : states_[member].later)
          pending.push_back({user, {state.free.first, fixed_.size()}});
        for (const std::size_t operand : states_[member].earlier)
          pending.push_back({operand, {0, state.free.last}});
      }
    }
  }

  // Autocast copies each weight, and each weight's gradient, on its own.
  void batch_copies() {
    std::optional<std::size_t> batch;
    std::int64_t batch_bytes = 0;
    for (const std::size_t i : fusible_) {
      const State& own = state_of(i);
      if (nodes_[i].role != Role::copy || own.members.size() > 1) continue;
      const std::int64_t bytes = bytes_read_by(i) + nodes_[i].bytes;
      const bool fits = batch && batch_bytes + bytes <= kBatchBytes &&
                        state_of(*batch).members.size() < kLargestBatch;
      if (fits && try_join(*batch, i)) {
        batch_bytes += bytes;
      } else if (!fits || own.free.last > own.free.first) {
        batch = i;
        batch_bytes = bytes;
      }
    }
  }

  const std::vector<Candidate>& nodes_;
  std::vector<std::vector<Use>> uses_;
  std::vector<State> states_;
  std::vector<std::size_t> fixed_;  // slot n is just before the nth of these
  std::vector<std::size_t> fusible_;
  std::vector<Edge> edges_;
};

}  // namespace

std::vector<Cluster> cluster(const std::vector<Candidate>& nodes) {
  return Clusterer(nodes).clusters();
}

}  // namespace streamsan::fusion
