#pragma once

#include <optional>
#include <utility>

#include "base/assert.h"
#include "events/events.h"

namespace streamsan {

// An allocator's event that waits to be sent together with the thread's next one: an allocation
// with its op's launch, or a free's request with its completion. No other thread can use the block
// meanwhile. Each trip to the channel that this saves was made under the allocator's lock.
class HeldEvent {
 public:
  [[nodiscard]] bool empty() const { return held_.index() == 0; }

  template <class Concrete>
  void hold(const Concrete& event) {
    STREAMSAN_ASSERT(empty());
    held_ = event;
  }

  // None unless it is of that type.
  template <class Concrete>
  std::optional<Concrete> take() {
    if (!std::holds_alternative<Concrete>(held_)) return std::nullopt;
    return std::get<Concrete>(std::exchange(held_, {}));
  }

 private:
  std::variant<std::monostate, Allocated, FreeRequested> held_;
};

}  // namespace streamsan
