#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "capture/tables/communicator_table.h"
#include "virtual/device/doorbell.h"
#include "virtual/device/pending_work.h"
#include "virtual/nccl/shared_state.h"

namespace streamsan::virtual_nccl {

// A call's arguments.
struct Operation {
  CollectiveSpec spec;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  // Of a premultiplied sum: one element, which is read when the operation runs.
  std::shared_ptr<const std::byte> factor;
};

// One rank of a communicator. It moves data, and reports nothing to the analysis. Thread-safe.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  // Does not wait for the other ranks: its first operation must be an `init`, which does.
  Communicator(const nccl::UniqueId& id, const Membership& membership);

  [[nodiscard]] const Membership& membership() const { return membership_; }

  // Gives the operation its turn, so its exchange must be started.
  virtual_gpu::Exchange prepare(const Operation& operation);
  // Returns the id of a communicator for some of the ranks. The lowest of them makes it.
  nccl::UniqueId agree_on_id(std::uint32_t leader);

  // Its operations end at once from now on, and other ranks' that need this one fail. A failure is
  // also raised here.
  void abort();
  void fail(const std::string& reason);
  // For the ranks whose processes have ended.
  [[nodiscard]] std::vector<std::uint32_t> dead_ranks() const;
  void give_up_on(std::uint32_t rank);

  // Empty unless it has failed.
  [[nodiscard]] std::string failure() const;
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] bool is_busy() const { return unfinished_ > 0; }

 private:
  using State = virtual_gpu::Exchange::State;
  using Message = SharedState::Message;

  // Operations that run in turn.
  struct Turns {
    std::uint64_t given = 0;
    std::uint64_t ended = 0;
  };
  struct Outbox : Turns {
    std::uint64_t reclaimed = 0;  // the messages whose blocks are free again
  };

  State advance(const Operation& operation, Turns& turns, std::uint64_t turn);
  State run_collective(const Operation& operation, std::uint64_t turn);
  State run_send(const Operation& operation, std::uint64_t turn);
  State run_receive(const Operation& operation, std::uint64_t turn);
  void post(Message& message, const Operation& operation, std::uint64_t turn);
  bool reduce_together(const Operation& operation, Message& first,
                       const std::vector<const std::byte*>& inputs);
  void combine(const Operation& operation, std::vector<const std::byte*> inputs) const;

  // Ask before looking for the rank's data, which stays valid when it goes.
  [[nodiscard]] bool is_gone(std::uint32_t rank) const { return shared_.member(rank).is_gone; }
  [[noreturn]] void throw_gone(std::uint32_t rank) const;
  void mark_gone(std::uint32_t rank, const std::string& reason);
  void meet(std::uint32_t rank);
  void ring(std::uint32_t rank);
  void ring_all();

  nccl::UniqueId id_;
  Membership membership_;
  mutable std::recursive_mutex mutex_;
  SharedState shared_;
  std::vector<std::optional<virtual_gpu::Doorbell*>> doorbells_;  // of the ranks met so far
  Turns collectives_;
  std::map<std::uint32_t, Outbox> sends_;
  std::map<std::uint32_t, Turns> receives_;
  std::atomic<std::uint64_t> unfinished_{0};
  std::uint64_t shrinks_ = 0;
  std::atomic<bool> is_closed_{false};
  mutable std::mutex failure_mutex_;  // so that a watchdog's question waits for no operation
  std::string failure_;
};

}  // namespace streamsan::virtual_nccl
