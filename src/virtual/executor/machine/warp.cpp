#include "virtual/executor/machine/warp.h"

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "virtual/executor/machine/job.h"

namespace streamsan::executor {
namespace {

// In branches backwards. A loop that polls may wait for another warp, so it gives way sooner.
constexpr std::int32_t kBudget = 1 << 16;
constexpr std::int32_t kCostOfPolling = 1 << 10;

std::uint32_t along(const Dimensions& dimensions, std::uint64_t axis) {
  return axis == 0 ? dimensions.x : axis == 1 ? dimensions.y : dimensions.z;
}

std::uint64_t value_for_all(const Preset& preset, const Job& job) {
  const Launch& launch = job.launch;
  switch (preset.source) {
    case Preset::Source::parameter: {
      std::uint64_t value = 0;
      std::memcpy(&value, &launch.parameters[preset.value], preset.bytes);
      return value;
    }
    case Preset::Source::block_size:
      return along(launch.block, preset.value);
    case Preset::Source::grid_size:
      return along(launch.grid, preset.value);
    case Preset::Source::dynamic_shared_begin:
      return job.program.dynamic_shared_begin;
    case Preset::Source::dynamic_shared_bytes:
      return launch.dynamic_shared_bytes;
    case Preset::Source::total_shared_bytes:
      return job.program.dynamic_shared_begin + launch.dynamic_shared_bytes;
    case Preset::Source::grid_workspace:
      return launch.grid_workspace >> preset.value;
    default:
      return preset.value;
  }
}

template <class Word>
void run_keeping_others(Warp& warp, const Op& op, LaneMask lanes) {
  Lanes<Word>& result = warp.lanes<Word>(op.slots[0]);
  const Lanes<Word> old = result;
  op.run(warp, op);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Word kept = (lanes & kLaneBits[lane]) != 0 ? Word{0} : ~Word{0};
    result[lane] = (result[lane] & ~kept) | (old[lane] & kept);
  }
}

}  // namespace

Warp::Warp(const Job& job, Block& block, GlobalMemory& memory, unsigned index)
    : rows_(job.program.slots), job(job), block(block), memory(memory), index(index) {
  for (const auto& [slot, preset] : job.program.presets) fill(slot, preset, {});
}

void Warp::fill(Slot slot, const Preset& preset, const std::array<std::uint32_t, 3>& block_index) {
  if (preset.bytes == 8) return lanes<std::uint64_t>(slot).fill(value_for_all(preset, job));
  Lanes<std::uint32_t>& words = lanes<std::uint32_t>(slot);
  const Dimensions& size = job.launch.block;
  switch (preset.source) {
    case Preset::Source::thread_index: {
      const std::uint32_t stride =
          preset.value == 0 ? 1 : size.x * (preset.value == 1 ? 1 : size.y);
      for (unsigned lane = 0; lane < kLanes; ++lane)
        words[lane] = (index * kLanes + lane) / stride % along(size, preset.value);
      return;
    }
    case Preset::Source::lane:
      for (unsigned lane = 0; lane < kLanes; ++lane) words[lane] = lane;
      return;
    case Preset::Source::lanes_compared:
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        const LaneMask own = kLaneBits[lane];
        words[lane] = ((preset.value & 1) != 0 ? own - 1 : 0) |
                      ((preset.value & 2) != 0 ? own : 0) |
                      ((preset.value & 4) != 0 ? -own - own : 0);
      }
      return;
    case Preset::Source::block_index:
      return words.fill(block_index.at(preset.value));
    case Preset::Source::warp:
      return words.fill(index);
    default:
      return words.fill(static_cast<std::uint32_t>(value_for_all(preset, job)));
  }
}

void Warp::start(const std::array<std::uint32_t, 3>& block_index) {
  for (const auto& [slot, preset] : job.program.presets) {
    if (preset.source == Preset::Source::block_index || preset.source == Preset::Source::frame)
      fill(slot, preset, block_index);
  }
  const std::uint64_t threads = job.launch.block.count() - std::uint64_t{index} * kLanes;
  alive_ = threads >= kLanes ? kAllLanes : kLaneBits[threads] - 1;
  budget_ = kBudget;
  park(&job.program.ops[job.program.entry], alive_);
}

std::string_view Warp::register_bytes() const {
  return {reinterpret_cast<const char*>(rows_.data()), rows_.size() * sizeof(Row)};
}

Warp::Pause Warp::run() {
  static const Handler kRunGroup = vectorised<&run_group>();
  while (const Op* first = select_group()) {
    kRunGroup(*this, *first);
    if (budget_ > 0) continue;
    budget_ = kBudget;
    return Pause::preempted;
  }
  if (has_exited()) return Pause::exited;
  barrier_ = parked_.front().next - 1;
  return Pause::at_barrier;
}

void Warp::pass_barrier(Votes votes) {
  barrier_votes = votes;
  barrier_ = nullptr;
  for (Group& group : parked_) group.wait = Wait::none;
}

// Null if all lanes have exited, or are at a barrier.
const Op* Warp::select_group() {
  if (parked_.size() == 1 && parked_[0].wait != Wait::barrier) {
    const Op* next = parked_[0].next;
    active_ = parked_[0].lanes;
    parked_.clear();
    return next;
  }
  // Lanes may wait for each other at different ops, or for some that have gone to a barrier.
  if (std::ranges::count(parked_, Wait::none, &Group::wait) == 0) {
    for (Group& group : parked_) {
      if (group.wait == Wait::lanes) group = {group.next + 1, group.lanes};
    }
  }
  const auto turn = [&](const Group& group) {
    return std::tuple(group.wait, std::less_equal()(group.next, passed_over_), group.next);
  };
  const auto first = std::ranges::min_element(parked_, {}, turn);
  passed_over_ = nullptr;
  if (first == parked_.end() || first->wait != Wait::none) return nullptr;
  const Op* next = first->next;
  active_ = 0;
  meeting_ = nullptr;
  std::erase_if(parked_, [&](const Group& group) {
    if (group.wait == Wait::barrier || group.next < next) return false;
    if (group.next == next) active_ |= group.lanes;
    if (group.next > next && (meeting_ == nullptr || group.next < meeting_)) meeting_ = group.next;
    return group.next == next;
  });
  return next;
}

void Warp::run_group(Warp& warp, const Op& first) {
  const bool is_whole = warp.active_ == warp.alive_;
  warp.mask = warp.active_;
  for (const Op* op = &first; op != nullptr;) {
    if (is_whole) {
      for (; op->is_plain; ++op) op->run(warp, *op);
    } else if (op == warp.meeting_) {
      return warp.park(op, warp.active_);
    }
    LaneMask lanes = warp.active_;
    if (op->guard != Op::kNoGuard)
      lanes &= mask_of(warp.lanes<bool>(op->guard)) ^ (op->is_guard_inverted ? kAllLanes : 0);
    if (lanes == 0) {
      ++op;
    } else if (op->flow <= Flow::effect) {
      warp.run_for(lanes, *op++);
    } else {
      op = warp.follow(*op, lanes);
    }
  }
}

void Warp::run_for(LaneMask lanes, const Op& op) {
  static constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (op.rounding != Rounding::nearest) std::fesetround(kModes[number(op.rounding)]);
  if (op.flow == Flow::effect || lanes == alive_) {
    mask = lanes;
    op.run(*this, op);
    mask = active_;
  } else if (op.is_wide) {
    run_keeping_others<std::uint64_t>(*this, op, lanes);
  } else {
    run_keeping_others<std::uint32_t>(*this, op, lanes);
  }
  if (op.rounding != Rounding::nearest) std::fesetround(FE_TONEAREST);
}

// Returns the group's next op, or null once it has parked its lanes.
const Op* Warp::follow(const Op& op, LaneMask taken) {
  const Op* after = &op + 1;
  if (op.flow == Flow::branch) {
    const Op* target = &job.program.ops[op.immediate];
    if (target <= &op) budget_ -= op.polls ? kCostOfPolling : 1;
    if (taken == alive_ && budget_ > 0) return target;
    if (budget_ <= 0) {
      was_polling_ = op.polls;
      passed_over_ = op.polls ? &op : nullptr;
    }
    park(target, taken);
  } else if (op.flow == Flow::converge) {
    if (active_ == alive_) return after;
    LaneMask members = 0;
    for_each_lane(taken, [&](unsigned lane) { members |= lanes<LaneMask>(op.slots[0])[lane]; });
    if ((members & alive_ & ~active_) == 0) return after;
    park(&op, taken, Wait::lanes);
  } else if (op.flow == Flow::barrier) {
    park(after, taken, Wait::barrier);
  } else if (op.flow == Flow::jump) {
    jump(op, taken);
  } else {
    alive_ &= ~taken;
  }
  park(after, active_ & ~taken);
  return nullptr;
}

void Warp::jump(const Op& op, LaneMask taken) {
  const Program& program = job.program;
  const Lanes<std::uint32_t>& labels = lanes<std::uint32_t>(op.slots[0]);
  --budget_;
  while (taken != 0) {
    const std::uint32_t label = labels[std::countr_zero(taken)];
    if (label >= program.labels.size() || program.labels[label] == 0)
      throw Failure{Failure::Kind::illegal_address, "it calls or jumps to an invalid address"};
    LaneMask same = 0;
    for_each_lane(taken,
                  [&](unsigned lane) { same |= labels[lane] == label ? kLaneBits[lane] : 0; });
    park(&program.ops[program.labels[label]], same);
    taken &= ~same;
  }
}

}  // namespace streamsan::executor
