#pragma once

#include <array>
#include <memory>
#include <vector>

#include "capture/sync_mode/sync_modes.h"
#include "events/events.h"

namespace streamsan {

// The framework's view of the ops that are running on one thread.
class Operands {
 public:
  virtual ~Operands() = default;
  // What a kernel of the innermost op touches, apart from the blocks that the op allocated.
  virtual void append_device_accesses(std::vector<Access>& accesses) = 0;
  // The innermost op's tensor that starts at the address, if there is one.
  virtual TensorLabel label_at(Address address) = 0;
};

// Where a scope's kernels get their accesses from.
enum class Described : std::uint8_t { by_operands, by_declaration, by_kernel_arguments };

struct OpScope {
  NameId name{};
  Described described = Described::by_operands;
  bool is_builtin = false;  // so it picks its own streams, and Python runs in it only as a hook
  bool is_wrapper = false;  // which is seen only now and then
  std::uint32_t first_block = 0;  // in ThreadState::blocks
  CallId call{};
  // What the op's previous kernel launch reported.
  StreamId launch_stream{};
  std::uint64_t launch_order_version = 0;
  std::uint64_t launch_allocations = 0;
};

// The backward node that is running.
struct BackwardScope {
  StackId caller{};   // of backward(), if that call is on another thread
  StackId forward{};  // of the op that made the node
  std::vector<std::pair<const void*, StackId>> outer_nodes;  // to restore, by the open range
};

// Collectives whose kernel NCCL launches only when their group ends.
struct CollectiveGroup {
  std::vector<Access> accesses;
  NameId op{};
  bool launched = false;
};

// A free that the allocator has been asked for, and has not completed at once.
struct OpenFree {
  Address block = 0;
  const void* record_site = nullptr;
  bool is_pinned = false;  // so the free's end is seen too, and each record until then is a guard
};

// The thread's latest calls that block or may block.
struct BlockingState {
  std::uint64_t began = 0;
  Blocker sync = Blocker::stream_sync;  // the kind that is under way
  std::uint64_t call_key = 0;           // of the last call that blocked
  bool hidden = false;
  std::optional<Blocker> copy;  // between host and device, with no sync since
  std::uint64_t copy_call_key = 0;
  bool copy_is_unreported = false;
};

// Touched only by its own thread, so it needs no lock.
struct ThreadState {
  struct Block {
    Range range;
    std::uint64_t ordinal = 0;
    StackId stack{};
  };
  struct CachedStack {
    std::uint64_t fingerprint = 0;
    StackId stack{};
  };

  void enter_op(NameId name, Described described, bool is_builtin, bool is_wrapper = false) {
    // The thread's id in the low bits keeps calls apart without a shared counter.
    ops.push_back({.name = name,
                   .described = described,
                   .is_builtin = is_builtin,
                   .is_wrapper = is_wrapper,
                   .first_block = static_cast<std::uint32_t>(blocks.size()),
                   .call = CallId{(++calls << 16) | (number(id) & 0xffff)}});
    open_free = {};
    does_work = true;
  }

  void leave_op() {
    ops.pop_back();
    if (ops.empty()) blocks.clear();
  }

  void forget_block(Address begin) {
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
      if (block->range.begin != begin) continue;
      block->range = {};
      return;
    }
  }

  ThreadId id{};
  Context context;          // the current one
  EventId host_function{};  // the one that is running
  std::vector<OpScope> ops;
  std::vector<Block> blocks;  // allocated since the outermost op began; empty ranges once freed
  std::unique_ptr<Operands> operands;
  std::vector<std::vector<Access>> declarations;  // of the open scopes that have one
  CollectiveGroup group;
  BackwardScope backward;
  OpenFree open_free;
  BlockingState blocking;
  std::optional<SyncPolicy> sync_policy;
  std::shared_ptr<Mailbox> sync_mailbox;
  std::uint32_t correlation = 0;  // CUPTI's number for the driver call that is being reported
  std::uint64_t call_began = 0;   // only kept for a timeline
  std::uint64_t calls = 0;
  std::uint64_t allocations = 0;
  std::uint64_t copies = 0;  // to or from the host, enqueued by this thread
  std::uint64_t syncs = 0;
  std::uint64_t launches = 0;
  std::uint64_t launches_before_last_sync = 0;
  bool does_work = false;  // unlike a library's watchdog
  bool inside_pinned_allocation = false;
  bool inside_pluggable_allocator = false;
  bool inside_recorder = false;
  bool inside_driver = false;  // whose own accesses to pinned memory are not the program's
  Range opened_for_driver;
  std::vector<Access> scratch;
  std::array<CachedStack, 2048> stack_cache{};
};

ThreadState& this_thread();

}  // namespace streamsan
