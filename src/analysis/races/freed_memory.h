#pragma once

#include <map>

#include "analysis/races/history.h"

namespace streamsan {

// Stream-ordered memory between its free and its next allocation, when no work may touch it.
class FreedMemory {
 public:
  [[nodiscard]] bool empty() const { return frees_.empty(); }

  void add(const Deallocated& event, std::uint64_t sequence) {
    remove(event.range);
    if (event.range.empty()) return;
    frees_[event.range.begin] = {
        .actor = {.stream = event.stream, .source = {.stack = event.stack}, .sequence = sequence},
        .access = {.mode = Mode::write, .footprint = Footprint(event.range)}};
  }

  // Forgets each free that reaches into the range.
  void remove(Range range) {
    if (range.empty()) return;
    const PastAccess* first = containing(range.begin);
    if (first != nullptr) range.begin = first->access.footprint.range().begin;
    frees_.erase(frees_.lower_bound(range.begin), frees_.lower_bound(range.end));
  }

  // The free, as a write of all that it freed.
  [[nodiscard]] const PastAccess* containing(Address address) const {
    const auto after = frees_.upper_bound(address);
    if (after == frees_.begin()) return nullptr;
    const PastAccess& free = std::prev(after)->second;
    return free.access.footprint.range().contains(address) ? &free : nullptr;
  }

 private:
  std::map<Address, PastAccess> frees_;
};

}  // namespace streamsan
