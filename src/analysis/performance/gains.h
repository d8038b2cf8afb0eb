#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace streamsan {

// A reader's place in a list of counters that only grow.
class Gains {
 public:
  // What the counter has gained since it was last shown.
  std::uint64_t take(std::size_t index, std::uint64_t counter) {
    if (index >= seen_.size()) seen_.resize(index + 1);
    return counter - std::exchange(seen_[index], counter);
  }

 private:
  std::vector<std::uint64_t> seen_;
};

}  // namespace streamsan
