#include "fusion/graph/partition.h"

#include <algorithm>
#include <set>
#include <utility>

#include "fusion/graph/clustering.h"

namespace streamsan::fusion {
namespace {

using Role = Candidate::Role;

// Planning a group takes time that grows faster than its size.
constexpr std::size_t kLargestGroup = 192;

class Stager {
 public:
  explicit Stager(const std::vector<Candidate>& nodes) : nodes_(nodes), has_run_(nodes.size()) {}

  std::vector<Stage> stages() && {
    std::vector<Cluster> clusters = cluster(nodes_);
    std::ranges::stable_sort(clusters, {}, &Cluster::before);
    auto next = clusters.begin();
    std::size_t unseen = 0;
    for (std::size_t i = 0; i <= nodes_.size(); ++i) {
      for (; next != clusters.end() && next->before == i; ++next) add_cluster(next->nodes);
      if (i == nodes_.size() || is_fusible(nodes_[i].role) || is_repeatable(nodes_[i].role))
        continue;
      if (nodes_[i].role == Role::barrier) add_views_used_after(std::exchange(unseen, i), i);
      add_alone(i);
    }
    return std::move(stages_);
  }

 private:
  // A barrier may change the shape of what they are views of.
  void add_views_used_after(std::size_t first, std::size_t barrier) {
    if (last_users_.empty()) {
      last_users_.resize(nodes_.size());
      for (std::size_t i = 0; i < nodes_.size(); ++i) {
        for (const std::size_t operand : nodes_[i].operands) last_users_[operand] = i;
      }
    }
    for (std::size_t i = first; i < barrier; ++i) {
      if (is_repeatable(nodes_[i].role) && last_users_[i] > barrier) add_alone(i);
    }
  }

  void add_alone(std::size_t node) {
    if (has_run_[node]) return;
    has_run_[node] = true;
    for (const std::size_t operand : nodes_[node].operands) add_alone(operand);
    stages_.push_back({{node}});
  }

  void add_cluster(const std::vector<std::size_t>& nodes) {
    for (auto first = nodes.begin(); first != nodes.end();) {
      const auto end = first + std::min<std::ptrdiff_t>(kLargestGroup, nodes.end() - first);
      if (end - first == 1 && nodes_[*first].role != Role::copy) {
        add_alone(*first);
      } else {
        add_group({first, end});
      }
      first = end;
    }
  }

  // Views of members join the group. Those of other tensors run before it.
  bool joins(std::size_t node, std::set<std::size_t>& members) {
    if (members.contains(node)) return true;
    const Candidate& candidate = nodes_[node];
    if (candidate.role != Role::list &&
        (candidate.role != Role::view || !joins(candidate.operands.at(0), members)))
      return false;
    members.insert(node);
    add_operands(node, members);
    return true;
  }

  void add_operands(std::size_t node, std::set<std::size_t>& members) {
    for (const std::size_t operand : nodes_[node].operands) {
      if (!joins(operand, members)) add_alone(operand);
    }
  }

  void add_group(const std::vector<std::size_t>& ops) {
    std::set<std::size_t> members(ops.begin(), ops.end());
    for (const std::size_t op : ops) add_operands(op, members);
    for (const std::size_t op : ops) has_run_[op] = true;
    stages_.push_back({{members.begin(), members.end()}, true});
  }

  const std::vector<Candidate>& nodes_;
  std::vector<bool> has_run_;
  std::vector<std::size_t> last_users_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> partition(const std::vector<Candidate>& nodes) { return Stager(nodes).stages(); }

}  // namespace streamsan::fusion
