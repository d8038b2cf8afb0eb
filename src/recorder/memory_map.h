#pragma once

#include <map>

#include "core/footprint.h"

namespace streamsan {

enum class MemoryKind : std::uint8_t { pageable, pinned, device };

struct Mapping {
  Range range;
  MemoryKind kind = MemoryKind::pageable;
};

// The memory that the driver has handed out or pinned.
class MemoryMap {
 public:
  void add(const Mapping& mapping) {
    remove(mapping.range);
    mappings_[mapping.range.begin] = mapping;
  }

  void remove(Range range) {
    const Mapping* first = find(range.begin);
    const Mapping* last = find(range.end - 1);
    const Mapping head =
        first != nullptr ? Mapping{{first->range.begin, range.begin}, first->kind} : Mapping{};
    const Mapping tail =
        last != nullptr ? Mapping{{range.end, last->range.end}, last->kind} : Mapping{};
    mappings_.erase(mappings_.lower_bound(first != nullptr ? first->range.begin : range.begin),
                    mappings_.lower_bound(range.end));
    for (const Mapping& rest : {head, tail}) {
      if (!rest.range.empty()) mappings_[rest.range.begin] = rest;
    }
  }

  [[nodiscard]] const Mapping* find(Address address) const {
    const auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin()) return nullptr;
    const Mapping& mapping = std::prev(after)->second;
    return mapping.range.contains(address) ? &mapping : nullptr;
  }

 private:
  std::map<Address, Mapping> mappings_;
};

}  // namespace streamsan
