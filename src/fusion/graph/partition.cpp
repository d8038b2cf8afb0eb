#include "fusion/graph/partition.h"

#include <algorithm>
#include <map>
#include <utility>

namespace streamsan::fusion {
namespace {

// Larger kernels take long to compile, and run out of registers.
constexpr std::size_t kLargestGroup = 32;

}  // namespace

std::vector<std::vector<std::size_t>> partition(const std::vector<Candidate>& nodes) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::size_t, std::vector<std::size_t>> open;  // by their last nodes
  std::vector<std::size_t> last_of(nodes.size());
  const auto close = [&](std::vector<std::size_t> group) {
    std::sort(group.begin(), group.end());
    if (group.size() > 1) groups.push_back(std::move(group));
  };
  const auto close_all = [&] {
    for (auto& [last, group] : std::exchange(open, {})) close(std::move(group));
  };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].role == Candidate::Role::barrier) close_all();
    const bool fusible = nodes[i].role == Candidate::Role::fusible;
    std::vector<std::size_t> members{i};
    for (const std::size_t operand : nodes[i].operands) {
      auto used = open.extract(last_of.at(operand));
      if (!used) continue;
      if (fusible && members.size() + used.mapped().size() <= kLargestGroup) {
        members.insert(members.end(), used.mapped().begin(), used.mapped().end());
      } else {
        close(std::move(used.mapped()));
      }
    }
    for (const std::size_t member : members) last_of[member] = i;
    if (fusible) open[i] = std::move(members);
  }
  close_all();
  std::ranges::sort(groups, {}, [](const auto& group) { return group.back(); });
  return groups;
}

}  // namespace streamsan::fusion
