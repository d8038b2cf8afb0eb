#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"
#include "virtual/executor/machine/block.h"

namespace streamsan::executor {
namespace {

U32 common_operand(const Warp& warp, const Op& op, std::size_t slot) {
  return warp.lanes<U32>(op.slots[slot])[std::countr_zero(warp.mask)];
}

void arrive(Warp& warp, const Op& op) {
  warp.block.arrive(common_operand(warp, op, 0), common_operand(warp, op, 1));
}

void cast_votes(Warp& warp, const Op& op) {
  Warp::Votes& votes = warp.block.votes_at(common_operand(warp, op, 0));
  votes.in_favour += std::popcount(mask_of(warp.lanes<bool>(op.slots[1])) & warp.mask);
  votes.cast += std::popcount(warp.mask);
}

void count_votes(Warp& warp, const Op& op) {
  for_each_lane(warp.mask, [&](unsigned lane) {
    warp.lanes<U32>(op.slots[0])[lane] = warp.barrier_votes.in_favour;
    warp.lanes<U32>(op.slots[1])[lane] = warp.barrier_votes.cast;
  });
}

void decode_barrier_with_vote(Decoder& d) {
  const std::string_view operation = d.take_required({"popc", "and", "or"});
  d.take_required({"u32", "pred"});
  const std::size_t last = d.instruction().operands().size() - 1;
  d.add_effect(&cast_votes, {}, {d.input<U32>(1), d.input<bool>(last)});
  d.add_flow(Flow::barrier, {d.input<U32>(1), last > 2 ? d.input<U32>(2) : d.constant(0U)});
  const Register in_favour = d.builder().new_register(false);
  const Register cast = d.builder().new_register(false);
  d.add_effect(&count_votes, {in_favour, cast}, {});
  if (operation == "popc") return d.assign(in_favour);
  d.assign(d.compute([](U32 yes, U32 needed) { return yes >= needed; }, in_favour,
                     operation == "and" ? cast : d.constant(1U)));
}

void decode_barrier(Decoder& d) {
  d.take_all({"cta", "aligned"});
  const std::string_view action = d.take_required({"warp", "sync", "arrive", "red"});
  if (action == "red") return decode_barrier_with_vote(d);
  if (action == "warp") {
    d.take_required({"sync"});
    d.add_flow(Flow::converge, {d.input<U32>(0)});
    return;
  }
  const std::vector inputs{d.input<U32>(0), d.word_count(1) > 0 ? d.input<U32>(1) : d.constant(0U)};
  action == "sync" ? d.add_flow(Flow::barrier, inputs) : d.add_effect(&arrive, {}, inputs);
}

// The layout of an mbarrier is not public, so any will do.
struct MemoryBarrier {
  U64 pending : 24;
  U64 expected : 24;
  U64 phase : 16;
};

enum class Use : U8 { initialise, arrive, arrive_and_drop, test_state, test_parity };

void use_memory_barrier(Warp& warp, const Op& op) {
  for_each_lane(warp.mask, [&](unsigned lane) {
    auto& barrier = *reinterpret_cast<MemoryBarrier*>(place_of(warp.memory.places[0], lane, 8));
    const U64 operand = warp.lanes<U64>(op.slots[1])[lane];
    const auto use = static_cast<Use>(op.variant);
    U64& result = warp.lanes<U64>(op.slots[0])[lane];
    result = std::bit_cast<U64>(barrier);
    if (use == Use::initialise) {
      barrier = {operand, operand, 0};
    } else if (use == Use::test_state) {
      result = barrier.phase != std::bit_cast<MemoryBarrier>(operand).phase ? ~U64{0} : 0;
    } else if (use == Use::test_parity) {
      result = ((barrier.phase ^ operand) & 1) != 0 ? ~U64{0} : 0;
    } else {
      if (use == Use::arrive_and_drop) barrier.expected -= operand;
      barrier.pending -= operand;
      if (barrier.pending == 0) barrier = {barrier.expected, barrier.expected, barrier.phase + 1U};
    }
  });
}

Register add_use(Decoder& d, Use use, std::size_t address, Register operand) {
  d.take_required({"b64"});
  operand = d.resized(operand, true);
  const Register result = d.builder().new_register(true);
  add_locating(d, {address, take_space(d), Mode::atomic, 8}).polls = use >= Use::test_state;
  d.add_effect(&use_memory_barrier, {result}, {operand}).variant = number(use);
  return result;
}

void decode_memory_barrier(Decoder& d) {
  d.take_all({"acquire", "release", "cta", "noComplete"});
  const std::string_view action =
      d.take_required({"init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count"});
  if (action == "init") return void(add_use(d, Use::initialise, 0, d.input<U32>(1)));
  if (action == "inval") return void(add_use(d, Use::initialise, 0, d.constant(0U)));
  if (action == "pending_count") {
    d.take_required({"b64"});
    return d.map([](U64 state) -> U32 { return std::bit_cast<MemoryBarrier>(state).pending; });
  }
  if (action == "test_wait") {
    return d.assign(d.take("parity") ? add_use(d, Use::test_parity, 1, d.input<U32>(2))
                                     : add_use(d, Use::test_state, 1, d.input<U64>(2)));
  }
  d.assign(add_use(d, action == "arrive" ? Use::arrive : Use::arrive_and_drop, 1,
                   d.word_count(2) > 0 ? d.input<U32>(2) : d.constant(1U)));
}

}  // namespace

// The copies are done already. Without `.noinc`, the arrival would only undo its own count.
void decode_arrival_of_copies(Decoder& d) {
  d.take_required({"arrive"});
  d.take("noinc") ? void(add_use(d, Use::arrive, 0, d.constant(1U)))
                  : d.take_all({"shared", "b64"});
}

Families barrier_families() {
  return {
      {"bar", &decode_barrier}, {"barrier", &decode_barrier}, {"mbarrier", &decode_memory_barrier}};
}

}  // namespace streamsan::executor
