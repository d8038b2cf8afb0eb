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
    Mapping head = first != nullptr ? *first : Mapping{};
    Mapping tail = last != nullptr ? *last : Mapping{};
    if (first != nullptr) head.range.end = range.begin;
    if (last != nullptr) tail.range.begin = range.end;
    mappings_.erase(mappings_.lower_bound(first != nullptr ? first->range.begin : range.begin),
                    mappings_.lower_bound(range.end));
    for (const Mapping& rest : {head, tail}) {
      if (!rest.range.empty()) mappings_[rest.range.begin] = rest;
    }
  }

  [[nodiscard]] bool empty() const { return mappings_.empty(); }

  [[nodiscard]] bool intersects(Range range) const {
    const auto next = mappings_.lower_bound(range.begin);
    return find(range.begin) != nullptr || (next != mappings_.end() && next->first < range.end);
  }

  [[nodiscard]] bool has_pinned_in(Range range) const {
    const Mapping* first = find(range.begin);
    for (auto next = mappings_.lower_bound(first != nullptr ? first->range.begin : range.begin);
         next != mappings_.end() && next->first < range.end; ++next) {
      if (next->second.kind == MemoryKind::pinned) return true;
    }
    return false;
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
