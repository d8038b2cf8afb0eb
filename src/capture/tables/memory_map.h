#pragma once

#include <map>

#include "events/footprint.h"

namespace streamsan {

enum class MemoryKind : std::uint8_t { pageable, pinned, device };

struct Mapping {
  Range range;
  MemoryKind kind = MemoryKind::pageable;
  bool is_managed = false;
  bool is_stream_ordered = false;
  bool is_among_pinned = false;  // its pages hold nothing but pinned memory, if not only its own
};

// Mappings that do not overlap.
class MemoryMap {
  using Mappings = std::map<Address, Mapping>;
  struct Within {
    Mappings::const_iterator first;
    Mappings::const_iterator last;
  };

 public:
  void add(const Mapping& mapping) {
    remove(mapping.range);
    mappings_[mapping.range.begin] = mapping;
  }

  void remove(Range range) {
    const auto [first, last] = within(range);
    if (first == last) return;
    Mapping head = first->second;
    Mapping tail = std::prev(last)->second;
    head.range.end = range.begin;
    tail.range.begin = range.end;
    mappings_.erase(first, last);
    for (const Mapping& rest : {head, tail}) {
      if (!rest.range.empty()) mappings_[rest.range.begin] = rest;
    }
  }

  [[nodiscard]] bool empty() const { return mappings_.empty(); }

  [[nodiscard]] bool intersects(Range range) const {
    const auto [first, last] = within(range);
    return first != last;
  }

  [[nodiscard]] bool has_pinned_in(Range range) const {
    const auto [first, last] = within(range);
    return std::any_of(first, last,
                       [](const auto& entry) { return entry.second.kind == MemoryKind::pinned; });
  }

  [[nodiscard]] const Mapping* find(Address address) const {
    const auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin()) return nullptr;
    const Mapping& mapping = std::prev(after)->second;
    return mapping.range.contains(address) ? &mapping : nullptr;
  }

 private:
  // Those that intersect the range.
  [[nodiscard]] Within within(Range range) const {
    const Mapping* head = range.empty() ? nullptr : find(range.begin);
    return {mappings_.lower_bound(head != nullptr ? head->range.begin : range.begin),
            mappings_.lower_bound(std::max(range.begin, range.end))};
  }

  Mappings mappings_;
};

}  // namespace streamsan
