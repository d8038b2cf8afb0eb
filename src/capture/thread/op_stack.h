#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/assert.h"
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

// Where an op's kernels get their accesses from.
enum class Described : std::uint8_t { by_operands, by_declaration, by_kernel_arguments };

struct RunningOp {
  // Whether it is always seen, and runs no code of the program's but hooks.
  [[nodiscard]] bool is_primitive() const { return is_builtin && !is_wrapper; }

  NameId name{};
  Described described = Described::by_operands;
  bool is_builtin = false;  // so it picks its own streams, and Python runs in it only as a hook
  bool is_wrapper = false;  // which is seen only now and then
  CallId call{};            // set by OpStack
};

// The ops and declarations that are running on one thread, and the blocks that they have allocated.
class OpStack {
 public:
  explicit OpStack(ThreadId thread) : thread_(thread) {}

  void enter(RunningOp op) {
    // The thread's id in the low bits keeps calls apart without a shared counter.
    op.call = CallId{(++calls_ << 16) | (number(thread_) & 0xffff)};
    scopes_.push_back({op, static_cast<std::uint32_t>(blocks_.size())});
  }
  void leave() {
    STREAMSAN_ASSERT(!scopes_.empty());
    scopes_.pop_back();
    if (scopes_.empty()) blocks_.clear();
  }
  void enter_declaration(NameId name, std::vector<Access> accesses);
  // Does nothing unless the innermost op is a declaration.
  void leave_declaration();

  [[nodiscard]] bool empty() const { return scopes_.empty(); }
  // Null outside any op.
  [[nodiscard]] const RunningOp* innermost() const {
    return empty() ? nullptr : &scopes_.back().op;
  }
  // Null if there is none.
  [[nodiscard]] const RunningOp* outermost_primitive() const;
  [[nodiscard]] bool is_in_primitive() const { return !empty() && innermost()->is_primitive(); }
  // How many ops have been entered.
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  // Null until the framework has run an op on this thread.
  [[nodiscard]] Operands* operands() const { return operands_.get(); }
  void set_operands(std::unique_ptr<Operands> operands) { operands_ = std::move(operands); }

  void note_allocation(Range range, StackId stack) {
    ++allocations_;
    if (!empty()) blocks_.push_back({range, allocations_, stack});
  }
  void note_free(Address begin);
  [[nodiscard]] std::uint64_t allocations() const { return allocations_; }

  // The rest is about the innermost op.

  // Appends what a launch of the op touches: its declaration, or its operands and the blocks that
  // it has allocated. Leaves out what its last launch has reported, if nothing can be ordered
  // between the two.
  void append_accesses(const Launched& launch, std::uint64_t order_version,
                       std::vector<Access>& accesses);
  // The same with nothing left out. Returns the place of the first block, after the operands.
  std::size_t append_all_accesses(const Launched& launch, std::uint64_t order_version,
                                  std::vector<Access>& accesses);
  // None if it has launched no kernel.
  [[nodiscard]] StreamId last_launch_stream() const { return scopes_.back().launch_stream; }

 private:
  struct Scope {
    RunningOp op;
    std::uint32_t first_block = 0;
    // Of its latest launch.
    StreamId launch_stream{};
    std::uint64_t launch_order_version = 0;
    std::uint64_t launch_allocations = 0;
  };
  struct Block {
    Range range;  // empty once it is freed
    std::uint64_t ordinal = 0;
    StackId stack{};
  };

  void append_blocks(const Launched& launch, std::uint64_t order_version, std::uint64_t reported,
                     std::vector<Access>& accesses);

  ThreadId thread_;
  std::vector<Scope> scopes_;
  std::vector<Block> blocks_;  // allocated since the outermost op began
  std::vector<std::vector<Access>> declarations_;
  std::unique_ptr<Operands> operands_;
  std::uint64_t calls_ = 0;
  std::uint64_t allocations_ = 0;
};

}  // namespace streamsan
