#include "virtual/executor/machine/global_memory.h"

#include <fmt/format.h>

namespace streamsan::executor {

bool GlobalMemory::admit(const Op& op, Range bytes) {
  // To get at a few bytes, compilers read a whole aligned vector, or swap a whole word atomically.
  const Address unit = op.mode == Mode::read ? 32 : op.mode == Mode::atomic ? 4 : 1;
  const bool may_overhang = bytes.begin / unit == (bytes.end - 1) / unit;
  const auto holds = [&](Range range) {
    return !bytes.empty() && (may_overhang ? range.contains(bytes.begin) : range.contains(bytes));
  };
  const auto known = blocks_.upper_bound(bytes.begin);
  const Surroundings around = known != blocks_.end() && holds(known->second)
                                  ? Surroundings{known->second}
                                  : job_.environment.find(bytes.begin);
  if (holds(around.block)) {
    blocks_[around.block.end] = last_blocks_[op.site] = around.block;
    return true;
  }
  if (!holds(around.mapped)) {
    note_bad_access(op, AddressFault::unallocated, bytes);
    throw Failure{Failure::Kind::illegal_address,
                  fmt::format("nothing is allocated at {:#x}", bytes.begin)};
  }
  note_bad_access(op, AddressFault::outside_block, bytes);
  if (op.mode != Mode::read && is_guarding_writes_) job_.environment.before_write(bytes);
  return false;
}

void GlobalMemory::note_bad_access(const Op& op, AddressFault fault, Range bytes) {
  const auto [entry, is_new] = bad_accesses_.try_emplace(&op);
  BadAccess& kept = entry->second;
  // The lowest, so that a report does not depend on how blocks were spread over threads.
  if (is_new || std::pair(fault, bytes.begin) < std::pair(kept.fault, kept.bytes.begin))
    kept = {fault, op.mode, bytes, job_.program.line_of(op)};
}

void GlobalMemory::require_alignment(const Op& op, Address address) {
  if (address % op.bytes == 0) return;
  note_bad_access(op, AddressFault::misaligned, {address, address + op.bytes});
  throw Failure{Failure::Kind::misaligned_address,
                fmt::format("it accesses {} bytes at {:#x}", op.bytes, address)};
}

// By whole pages, as far as they are in the block, since a call for each store would be slow.
void GlobalMemory::announce_write(Range bytes) {
  constexpr Address kPageBytes = 4096;
  while (!bytes.empty()) {
    const Address page = bytes.begin / kPageBytes * kPageBytes;
    const auto block = blocks_.upper_bound(bytes.begin);
    if (block == blocks_.end() || !block->second.contains(bytes.begin)) return;
    const Range part = block->second.intersection({page, page + kPageBytes});
    if (announced_.insert(part.begin).second) job_.environment.before_write(part);
    bytes.begin = std::max(part.end, bytes.begin + 1);
  }
}

}  // namespace streamsan::executor
