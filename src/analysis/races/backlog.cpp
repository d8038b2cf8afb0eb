#include "analysis/races/backlog.h"

#include "base/assert.h"

namespace streamsan {

void Backlog::keep_net_effect() {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    if (const auto* allocation = std::get_if<Allocation>(&step)) {
      new_blocks_[allocation->event.range.begin] = i;
    } else if (const auto* request = std::get_if<Free>(&step)) {
      const auto* free =
          i + 1 < steps_.size() ? std::get_if<FreeCompleted>(&steps_[i + 1]) : nullptr;
      const auto block = new_blocks_.find(request->event.block);
      if (free == nullptr || free->block != request->event.block || free->held_back ||
          block == new_blocks_.end())
        continue;
      steps_[block->second] = steps_[i + 1] = step = std::monostate{};
      new_blocks_.erase(block);
    } else if (std::holds_alternative<Launch>(step)) {
      step = std::monostate{};
    }
  }
  new_blocks_.clear();
}

void Backlog::drain_into(RaceChecker& checker, StreamId stream) {
  const bool is_finished = checker.ordering().host_clocks().every_thread.includes(last_launch_);
  if (is_finished) keep_net_effect();
  const VectorClock& clock = checker.ordering().clock_of(stream);
  std::span<const Access> accesses = accesses_;
  for (const Step& step : steps_) {
    if (const auto* launch = std::get_if<Launch>(&step)) {
      checker.launch(accesses.first(launch->accesses), launch->first_pointer, launch->actor, clock);
      accesses = accesses.subspan(launch->accesses);
    } else if (const auto* allocation = std::get_if<Allocation>(&step)) {
      checker.apply(allocation->event, allocation->sequence);
    } else if (const auto* request = std::get_if<Free>(&step)) {
      checker.apply(request->event, request->thread);
    } else if (const auto* free = std::get_if<FreeCompleted>(&step)) {
      checker.apply(*free);
    }
  }
  STREAMSAN_ASSERT(accesses.empty() || is_finished);
  steps_.clear();
  accesses_.clear();
}

}  // namespace streamsan
