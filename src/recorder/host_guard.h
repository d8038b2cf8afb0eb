#pragma once

#include <algorithm>
#include <vector>

#include "core/access.h"
#include "core/vector_clock.h"

namespace streamsan {

std::size_t page_bytes();

// Keeps the pages of pinned memory protected for as long as a copy may still use them.
class HostGuard {
 public:
  struct Span {
    Range pages;
    Mode mode = Mode::read;  // of the copy: the host may read what a copy only reads
    Moment copy;
  };

  void protect(const Span& span);

  template <class Predicate>
  void lift_if(Predicate&& predicate) {
    if (spans_.empty()) return;
    const auto first = std::partition(spans_.begin(), spans_.end(),
                                      [&](const Span& span) { return !predicate(span); });
    const std::vector<Span> lifted(first, spans_.end());
    spans_.erase(first, spans_.end());
    for (const Span& span : lifted) open(span.pages);
  }
  void lift(Range range) {
    lift_if([&](const Span& span) { return span.pages.intersects(range); });
  }
  void lift_all() { lift({0, Footprint::kAddressLimit}); }

  // Opens the range until restore(), for the virtual GPU, whose copies are the host's own.
  void suspend(Range range);
  // Gives the range the protection that the spans call for.
  void restore(Range range);

  [[nodiscard]] bool covers(Address address) const {
    return std::ranges::any_of(spans_, [&](const Span& s) { return s.pages.contains(address); });
  }

 private:
  // Each span can cost the process two of its 65,530 memory mappings.
  static constexpr std::size_t kMaxSpans = 4096;

  void open(Range pages);

  std::vector<Span> spans_;
};

}  // namespace streamsan
