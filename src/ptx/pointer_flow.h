#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "ptx/pointer_term.h"
#include "ptx/ptx.h"

namespace streamsan::cuda {

// Which parameters a function's addresses go through, from a graph of its values that ignores the
// order of instructions. PTX has no pointer type, so any 64 bits of a parameter may be one.
// Solving visits each value a bounded number of times for each of at most kMaxOrigins origins.
class PointerFlow {
 public:
  using Value = std::size_t;
  enum class Op : std::uint8_t {
    none,
    copy,
    choice,
    sum,
    difference,
    scramble,  // makes an index of a pointer, though later steps may restore the pointer
    truncate,  // leaves too few bits for that
  };

  static constexpr std::size_t kMaxOrigins = 1024;
  static constexpr std::size_t kNoParameter = std::numeric_limits<std::size_t>::max();

  static constexpr Value kInteger = 0;
  static constexpr Value kNull = 1;
  // The address of anything that the module declares.
  static constexpr Value kVariable = 2;
  // The result of any load: what the function has stored, or what was there before.
  static constexpr Value kLoaded = 3;
  // The same from shared or local memory, where compilers also park pointers.
  static constexpr Value kLoadedFromScratch = 4;

  PointerFlow();

  Value add(Op op, Value left = kInteger, Value right = kInteger);
  // One word of a parameter, or of a parameter that we cannot tell.
  Value add_origin(std::size_t parameter);
  // Adds to the values that `target`, made with Op::none, can hold.
  void assign(Value target, Value value);
  [[nodiscard]] bool is_assigned(Value target) const { return nodes_[target].op != Op::none; }
  // Has an effect only if the value is a plain copy of an origin.
  void declare_pointer(Value value) { declared_.push_back(value); }

  void access(Value address, PointerUse use) { sites_.push_back({address, use}); }
  // Lets the value come back from a load.
  void remember(Value value) { assign(memory_, value); }
  // The same, and other code may find it there.
  void store(Value value);

  PtxKernel solve(std::size_t parameters);

 private:
  struct Node {
    Op op = Op::none;
    Value left = kInteger;
    Value right = kInteger;
  };
  struct Origin {
    Value value = kInteger;
    std::size_t parameter = kNoParameter;
    bool is_pointer = false;
  };
  // An access, or with PointerUse::none a value that is stored.
  struct Site {
    Value value = kInteger;
    PointerUse use = PointerUse::none;
  };
  class Propagation;

  void mark_pointers();

  std::vector<Node> nodes_;
  std::vector<Origin> origins_;
  std::vector<Site> sites_;
  std::vector<Value> declared_;
  Value memory_ = kInteger;
  Value earlier_contents_ = kInteger;
  Value scratch_contents_ = kInteger;
};

}  // namespace streamsan::cuda
