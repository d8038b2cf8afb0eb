#pragma once

// Chooses the groups in a straight run of any front end's nodes.

#include <cstddef>
#include <cstdint>
#include <vector>

namespace streamsan::fusion {

struct Candidate {
  enum class Role : unsigned char {
    fusible,
    opaque,
    barrier,  // writes in place, or has any other effect: no op moves across it
    view,     // of its first operand: it costs nothing, and is repeated wherever it is needed
    list,     // of its operands: likewise, and it cannot be a group's input
    copy,     // fusible, and worth a group even alone, or together with unrelated copies
  };

  Role role = Role::opaque;
  std::vector<std::size_t> operands;  // the earlier nodes that it uses
  std::int64_t bytes = 0;             // of its results
  bool is_random = false;             // such nodes keep their order
};

// A group's nodes in their order, or one node that runs as it is.
struct Stage {
  std::vector<std::size_t> nodes;
  bool is_group = false;
};

// The stages, in the order to run them in. Opaque nodes keep theirs, and fusible ones move between
// them. A view or list can be in several stages, or in none if nothing uses it.
std::vector<Stage> partition(const std::vector<Candidate>& nodes);

}  // namespace streamsan::fusion
