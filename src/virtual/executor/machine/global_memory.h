#pragma once

#include <map>
#include <set>

#include "virtual/executor/machine/byte_set.h"
#include "virtual/executor/machine/job.h"
#include "virtual/executor/machine/lanes.h"

namespace streamsan::executor {

// One thread's way into global memory. It checks each access, and remembers it.
class GlobalMemory {
 public:
  // Where the lanes of an access are, from one op to the next.
  struct Places {
    std::byte* consecutive = nullptr;  // if all 32 lie side by side; `each` is then not set
    Lanes<std::byte*> each{};
  };

  explicit GlobalMemory(const Job& job) : job_(job), last_blocks_(job.program.sites) {}

  // The block that the op touched last.
  [[nodiscard]] const Range& last_block(const Op& op) const { return last_blocks_[op.site]; }
  // Returns whether the bytes are in a block, which becomes the op's last. If not, they are a bad
  // access. That can be made all the same, or else this throws Failure.
  bool admit(const Op& op, Range bytes);
  void note(Mode mode, Range bytes) {
    if (mode != Mode::read && is_guarding_writes_) [[unlikely]]
      announce_write(bytes);
    touched(mode).add(bytes);
  }
  void note_bad_access(const Op& op, AddressFault fault, Range bytes);
  // Throws Failure unless the address is a multiple of the op's size.
  void require_alignment(const Op& op, Address address);

  ByteSet& touched(Mode mode) { return touched_[mode == Mode::atomic ? 2 : number(mode)]; }
  [[nodiscard]] const std::map<Address, Range>& blocks() const { return blocks_; }
  [[nodiscard]] const std::map<const Op*, BadAccess>& bad_accesses() const { return bad_accesses_; }

  std::array<Places, 2> places;
  // Stands in for shared or local memory that does not exist.
  alignas(16) std::array<std::byte, 32> nowhere{};

 private:
  void announce_write(Range bytes);

  const Job& job_;
  bool is_guarding_writes_ = job_.environment.before_write != nullptr;
  std::vector<Range> last_blocks_;
  std::map<Address, Range> blocks_;  // by their ends
  std::array<ByteSet, 3> touched_;
  std::set<Address> announced_;
  std::map<const Op*, BadAccess> bad_accesses_;
};

}  // namespace streamsan::executor
