#include "virtual/executor/machine/block.h"

#include <algorithm>
#include <cstdlib>

#include "base/hash_map.h"

namespace streamsan::executor {
namespace {

std::uint32_t barrier_operand(const Warp& warp, std::size_t slot) {
  return warp.lanes<std::uint32_t>(warp.barrier()->slots.at(slot))[warp.first_lane()];
}

}  // namespace

Block::Block(const Job& job, GlobalMemory& memory)
    : job_(job),
      shared_(job.program.dynamic_shared_begin + job.launch.dynamic_shared_bytes),
      // Most of a large stack is never touched, and calloc leaves that unmapped.
      local_(static_cast<std::byte*>(
                 std::calloc(job.launch.block.count() * job.program.local_bytes + 1, 1)),
             &std::free) {
  if (!local_) throw std::bad_alloc();
  for (std::uint64_t first = 0; first < job.launch.block.count(); first += kLanes)
    warps_.emplace_back(job, *this, memory, first / kLanes);
}

void Block::start(std::uint64_t number) {
  const Dimensions& grid = job_.launch.grid;
  index_ = {static_cast<std::uint32_t>(number % grid.x),
            static_cast<std::uint32_t>(number / grid.x % grid.y),
            static_cast<std::uint32_t>(number / grid.x / grid.y)};
  for (Warp& warp : warps_) warp.start(index_);
  running_warps_ = warps_.size();
  barriers_ = {};
  recent_states_.clear();
}

bool Block::run() {
  bool is_preempted = false;
  is_polling_ = false;
  while (running_warps_ > 0 && !is_preempted) {
    bool has_run = false;
    for (Warp& warp : warps_) {
      if (warp.has_exited() || warp.barrier() != nullptr) continue;
      has_run = true;
      const Warp::Pause pause = warp.run();
      if (pause == Warp::Pause::at_barrier) {
        arrive(barrier_operand(warp, 0), barrier_operand(warp, 1));
      } else if (pause == Warp::Pause::exited) {
        --running_warps_;
        for (std::uint32_t barrier = 0; barrier < kBarriers; ++barrier) open_if_complete(barrier);
      } else {
        is_preempted = true;
        is_polling_ |= warp.was_polling();
      }
    }
    if (!has_run)
      throw Failure{Failure::Kind::endless, "threads wait at a barrier that others never reach"};
  }
  if (is_preempted) note_state();
  return !is_preempted;
}

void Block::arrive(std::uint32_t barrier, std::uint32_t threads) {
  barrier %= kBarriers;
  ++barriers_[barrier].arrived_warps;
  barriers_[barrier].threads = threads;
  open_if_complete(barrier);
}

void Block::open_if_complete(std::uint32_t barrier) {
  Barrier& state = barriers_[barrier];
  if (state.arrived_warps == 0) return;
  const std::size_t expected = state.threads == 0 ? running_warps_ : state.threads / kLanes;
  if (state.arrived_warps < expected) return;
  for (Warp& warp : warps_) {
    if (warp.barrier() != nullptr && barrier_operand(warp, 0) % kBarriers == barrier)
      warp.pass_barrier(state.votes);
  }
  state = {};
}

void Block::note_state() {
  constexpr std::size_t kStatesKept = 64;
  constexpr std::size_t kLocalBytesCompared = 256;
  const auto hash_of = [](std::span<const std::byte> bytes) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  std::uint64_t state = hash_of(shared_);
  for (const Warp& warp : warps_) {
    state = mix(state, std::hash<std::string_view>()(warp.register_bytes()));
    const std::span<std::byte> frame = local(warp, 0);
    state = mix(state, hash_of(frame.first(std::min(frame.size(), kLocalBytesCompared))));
  }
  is_spinning_ = std::ranges::count(recent_states_, state) > 0;
  recent_states_.push_back(state);
  if (recent_states_.size() > kStatesKept) recent_states_.pop_front();
}

}  // namespace streamsan::executor
