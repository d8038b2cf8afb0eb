#pragma once

#include <deque>
#include <memory>
#include <span>

#include "virtual/executor/machine/job.h"
#include "virtual/executor/machine/warp.h"

namespace streamsan::executor {

// The warps, barriers and memory of one block after another.
class Block {
 public:
  Block(const Job& job, GlobalMemory& memory);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() = default;

  void start(std::uint64_t number);
  // Returns whether it has ended. If not, it has run for a while.
  bool run();

  // These describe a block that has not ended.
  [[nodiscard]] bool is_polling() const { return is_polling_; }
  // It is in a state that it was in before, so only a write by others can get it out.
  [[nodiscard]] bool is_spinning() const { return is_spinning_; }

  // The rest is for handlers.

  [[nodiscard]] const std::array<std::uint32_t, 3>& index() const { return index_; }
  std::span<std::byte> shared() { return shared_; }
  std::span<std::byte> local(const Warp& warp, unsigned lane) {
    const std::size_t bytes = job_.program.local_bytes;
    return {local_.get() + (warp.index * kLanes + lane) * bytes, bytes};
  }
  // `threads` is zero for all of the block's.
  void arrive(std::uint32_t barrier, std::uint32_t threads);
  Warp::Votes& votes_at(std::uint32_t barrier) { return barriers_[barrier % kBarriers].votes; }

 private:
  static constexpr std::size_t kBarriers = 16;
  struct Barrier {
    std::uint32_t arrived_warps = 0;
    std::uint32_t threads = 0;
    Warp::Votes votes;
  };

  void open_if_complete(std::uint32_t barrier);
  void note_state();

  const Job& job_;
  std::array<std::uint32_t, 3> index_{};
  std::vector<std::byte> shared_;
  std::unique_ptr<std::byte, void (*)(void*)> local_;
  std::deque<Warp> warps_;
  std::size_t running_warps_ = 0;
  std::array<Barrier, kBarriers> barriers_;
  std::deque<std::uint64_t> recent_states_;
  bool is_polling_ = false;
  bool is_spinning_ = false;
};

}  // namespace streamsan::executor
