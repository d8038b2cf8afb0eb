#pragma once

// Chooses the groups in a straight run of any front end's nodes.

#include <cstddef>
#include <vector>

namespace streamsan::fusion {

struct Candidate {
  // No op moves across a barrier: a node that writes in place, or has any other effect.
  enum class Role : unsigned char { fusible, opaque, barrier };

  Role role = Role::opaque;
  std::vector<std::size_t> operands;  // the earlier nodes that it uses
};

// Each group is two or more connected nodes, in order. It can run in the place of its last, as
// nothing outside it uses its results before that.
std::vector<std::vector<std::size_t>> partition(const std::vector<Candidate>& nodes);

}  // namespace streamsan::fusion
