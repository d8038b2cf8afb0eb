#pragma once

// A kernel and the functions that it calls, in the form that a warp runs.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "events/access.h"
#include "events/frame.h"

namespace streamsan::executor {

// A generic address is the host's own, or an offset into one of these, which no host has.
inline constexpr int kWindowShift = 56;
inline constexpr Address kSharedWindow = Address{1} << kWindowShift;
inline constexpr Address kLocalWindow = Address{2} << kWindowShift;
inline constexpr Address kParameterWindow = Address{3} << kWindowShift;
inline constexpr Address kFunctionWindow = Address{4} << kWindowShift;

// A place in a warp's registers for 32 bits of each lane. A 64-bit register takes two.
using Slot = std::uint16_t;

class Warp;
struct Op;
using Handler = void (*)(Warp&, const Op&);

enum class Flow : std::uint8_t {
  compute,  // fills its first slot for all lanes; the warp puts back those that are inactive
  effect,   // acts for the lanes of the warp's mask alone
  branch,   // to the op at `immediate`
  jump,     // each lane to the label that its first slot holds
  exit,
  converge,  // waits for the lanes that its first slot names
  barrier,   // its slots are the barrier's number, and how many threads take part
};

enum class Rounding : std::uint8_t { nearest, zero, down, up };

struct Op {
  static constexpr Slot kNoGuard = 0;

  Handler run = nullptr;
  std::int64_t immediate = 0;
  std::array<Slot, 16> slots{};  // outputs, then inputs
  Slot guard = kNoGuard;
  bool is_guard_inverted = false;
  bool is_plain = false;  // for a whole warp, there is nothing to do but to call `run`
  Flow flow = Flow::compute;
  Rounding rounding = Rounding::nearest;
  bool is_wide = false;  // its result has 64 bits
  // It looks at memory that others may change meanwhile, or is a branch around a loop that does.
  bool polls = false;
  // Of a memory access.
  Mode mode = Mode::read;
  std::uint8_t bytes = 0;
  std::uint8_t variant = 0;  // its meaning is up to the handler
  std::uint32_t site = 0;    // numbers the accesses that may reach global memory
};

// A register that is filled before a warp starts.
struct Preset {
  enum class Source : std::uint8_t {
    literal,
    parameter,  // `value` is its offset
    // For these four, `value` is the axis.
    thread_index,
    block_size,
    block_index,
    grid_size,
    lane,
    warp,
    lanes_compared,  // bits of `value` select those below, at and above the lane
    dynamic_shared_begin,
    dynamic_shared_bytes,
    total_shared_bytes,
    grid_workspace,  // shifted right by `value`
    frame,           // where the running function's local memory begins
  };

  Source source = Source::literal;
  std::uint64_t value = 0;
  std::uint8_t bytes = 4;

  auto operator<=>(const Preset&) const = default;
};

struct Program {
  struct Line {
    std::uint32_t file = 0;  // a place in `texts`
    std::uint32_t number = 0;
  };
  // The slots of one function, which a call saves if the function may run again meanwhile.
  struct Registers {
    Slot first = 0;
    Slot first_wide = 0;
    Slot end = 0;
  };

  [[nodiscard]] Frame line_of(const Op& op) const {
    const Line line = lines[&op - ops.data()];
    return {texts[line.file], name, line.number};
  }

  std::string name;
  std::vector<Op> ops;
  std::vector<Line> lines;             // for each op
  std::vector<std::string> texts{""};  // files and messages
  std::vector<std::uint32_t> labels;   // the op of each; zero for one that is nowhere
  std::vector<std::pair<Slot, Preset>> presets;
  std::vector<Registers> functions;
  std::uint32_t entry = 0;
  std::uint32_t slots = 0;
  std::uint32_t sites = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t dynamic_shared_begin = 0;
  std::uint32_t local_bytes = 0;  // of each thread
  bool is_reentrant = false;      // a function may call itself
};

}  // namespace streamsan::executor
