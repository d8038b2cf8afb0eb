#pragma once

// Decides which fusible nodes run together, and between which of the others.

#include "fusion/graph/partition.h"

namespace streamsan::fusion {

struct Cluster {
  std::size_t before = 0;  // the node that it runs before; the number of nodes for the end
  std::vector<std::size_t> nodes;
};

// Each fusible node is in one. Those that run before the same node do not depend on each other.
std::vector<Cluster> cluster(const std::vector<Candidate>& nodes);

constexpr bool is_fusible(Candidate::Role role) {
  return role == Candidate::Role::fusible || role == Candidate::Role::copy;
}
constexpr bool is_repeatable(Candidate::Role role) {
  return role == Candidate::Role::view || role == Candidate::Role::list;
}

}  // namespace streamsan::fusion
