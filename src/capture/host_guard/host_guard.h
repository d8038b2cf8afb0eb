#pragma once

#include <algorithm>
#include <vector>

#include "analysis/order/vector_clock.h"
#include "capture/tables/memory_map.h"
#include "events/access.h"

namespace streamsan {

// Keeps the pages of pinned memory protected for as long as the GPU may still use them.
class HostGuard {
 public:
  struct Span {
    Range pages;
    Footprint bytes;
    Mode mode = Mode::read;  // of the GPU: the host may read what that only reads
    Epoch work;
  };
  struct Opening {
    bool hit_guarded_bytes = false;
    bool left_bytes_unguarded = false;  // others, on the same pages
  };

  // The memory that the program has raw pointers to.
  void watch(Range range) { watched_.add({range}); }
  // Also lifts its guards.
  void unwatch(Range range);
  [[nodiscard]] bool watches(Range range) const { return watched_.intersects(range); }
  [[nodiscard]] bool watches_all_of(Range range) const {
    const Mapping* watched = watched_.find(range.begin);
    return watched != nullptr && watched->range.contains(range);
  }
  [[nodiscard]] bool watches_any() const { return !watched_.empty(); }

  [[nodiscard]] bool is_idle() const { return spans_.empty(); }
  // Returns false if some bytes, of this span or an older one, are left unguarded.
  bool protect(const Span& span);
  // Lifts what stands in the way of the host's access.
  Opening open_for(Range touched, Mode mode);
  [[nodiscard]] bool was_opened() const { return was_opened_; }

  // A system call fails on a protected page, so its buffer stays open for as long as it runs.
  void hold_open(Range buffer, Mode mode) { held_open_.emplace_back(buffer, mode); }
  void let_close(Range buffer, Mode mode);

  template <class Predicate>
  void lift_if(Predicate&& predicate) {
    if (spans_.empty()) return;
    const auto first = std::partition(spans_.begin(), spans_.end(),
                                      [&](const Span& span) { return !predicate(span); });
    std::vector<Range> lifted;
    for (auto span = first; span != spans_.end(); ++span) lifted.push_back(span->pages);
    spans_.erase(first, spans_.end());
    open(std::move(lifted));
  }
  void lift_all() {
    lift_if([](const Span&) { return true; });
  }

  // Opens the spans that reach into the range until restore(), for the driver's own accesses.
  // Returns the range that they cover.
  Range suspend(Range range);
  // Gives the range the protection that the spans call for, or else false.
  bool restore(Range range);

 private:
  // Each span can cost the process two of its 65,530 memory mappings.
  static constexpr std::size_t kMaxSpans = 4096;

  void open(std::vector<Range> pages);

  MemoryMap watched_;
  std::vector<Span> spans_;
  std::vector<std::pair<Range, Mode>> held_open_;
  bool was_opened_ = false;
};

}  // namespace streamsan
