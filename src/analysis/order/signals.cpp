#include "analysis/order/signals.h"

namespace streamsan {
namespace {

bool satisfies(std::uint64_t value, const ValueWaited& wait) {
  const std::uint64_t bits = wait.is_64_bit ? UINT64_MAX : UINT32_MAX;
  switch (wait.comparison) {
    case Comparison::at_least:  // cyclic, as in CUDA
      return ((value - wait.value) & bits) <= bits / 2;
    case Comparison::equal:
      return ((value ^ wait.value) & bits) == 0;
    case Comparison::any_bit:
      return (value & wait.value & bits) != 0;
    case Comparison::any_bit_clear:
      return (~(value | wait.value) & bits) != 0;
  }
  return false;
}

}  // namespace

void Signals::add_write(std::deque<Write>& writes, Write write) {
  // Once the host has waited for a write, no wait can see the values before it.
  const auto is_overwritten = [&] {
    return writes.size() > 1 && ordering_.host().includes(writes[1].epoch);
  };
  while (is_overwritten() || writes.size() >= kWritesKept) writes.pop_front();
  writes.push_back(std::move(write));
}

void Signals::apply(const ValueWritten& event) {
  const Ordering::Stream& stream = ordering_.advance(event.stream);
  Write write{event.value, stream.last_launch, stream.clock};
  std::erase_if(open_waits_, [&](const OpenWait& wait) {
    const bool ends = wait.event.word == event.word && satisfies(event.value, wait.event) &&
                      !write.clock.includes(wait.epoch);
    if (ends) ordering_.wait(wait.event.stream, write.clock);
    return ends;
  });
  add_write(words_[event.word], std::move(write));
}

bool Signals::apply(const ValueWaited& event) {
  const Ordering::Stream& stream = ordering_.advance(event.stream);
  const std::deque<Write>& writes = words_[event.word];
  // Any of the satisfying values that it can see may end the wait, so only what all of them follow
  // is promised.
  std::optional<VectorClock> promised;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    if (write->value && satisfies(*write->value, event)) {
      if (!promised) promised = write->clock;
      promised->intersect(write->clock);
    }
    if (stream.clock.includes(write->epoch) || ordering_.host().includes(write->epoch)) break;
  }
  if (promised) {
    ordering_.wait(event.stream, *promised);
  } else {
    drop_ended_waits();
    open_waits_.push_back({event, stream.last_launch});
  }
  return promised.has_value();
}

void Signals::forget_values(std::span<const Access> accesses, Epoch epoch) {
  for (const Access& access : accesses) {
    if (!surely_writes(access.mode) || access.extent != Extent::exact) continue;
    const Range range = access.footprint.range();
    for (auto word = words_.lower_bound(range.begin);
         word != words_.end() && word->first < range.end; ++word) {
      add_write(word->second, {.epoch = epoch});
    }
  }
}

void Signals::apply(const Released& event) {
  if (event.range.empty()) return;
  words_.erase(words_.lower_bound(event.range.begin), words_.lower_bound(event.range.end));
}

void Signals::drop_ended_waits() {
  std::erase_if(open_waits_,
                [&](const OpenWait& wait) { return ordering_.host().includes(wait.epoch); });
  if (open_waits_.size() >= kWritesKept) open_waits_.erase(open_waits_.begin());
}

bool Signals::may_order(Epoch earlier, const VectorClock& clock) {
  drop_ended_waits();
  return std::ranges::any_of(open_waits_, [&](const OpenWait& wait) {
    const bool earlier_waits = earlier.slot == wait.epoch.slot && earlier.time > wait.epoch.time;
    return earlier_waits != clock.includes(wait.epoch);
  });
}

}  // namespace streamsan
