// Branches and calls. Each function has registers of its own, and a frame in local memory.

#include <ranges>

#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"
#include "virtual/executor/machine/block.h"
#include "virtual/executor/machine/global_memory.h"

namespace streamsan::executor {
namespace {

void stop_at_trap(Warp& /*warp*/, const Op& /*op*/) { throw Failure{Failure::Kind::trap}; }

void do_nothing(Warp& /*warp*/, const Op& /*op*/) {}

void require_stack(Warp& warp, const Op& op, U64 bytes) {
  const U64 size = warp.job.program.local_bytes;
  if (bytes <= size) return;
  warp.memory.note_bad_access(op, AddressFault::outside_local_memory, {size, bytes});
  throw Failure{Failure::Kind::illegal_address, "its stack has overflowed"};
}

// The slots are the frame, the offsets to copy to and from, and the number of bytes.
void copy_in_frame(Warp& warp, const Op& op) {
  const auto [to, from, bytes] =
      std::array{warp.lanes<U32>(op.slots[1])[0], warp.lanes<U32>(op.slots[2])[0],
                 warp.lanes<U32>(op.slots[3])[0]};
  for_each_lane(warp.mask, [&](unsigned lane) {
    const U64 frame = warp.lanes<U32>(op.slots[0])[lane];
    require_stack(warp, op, frame + std::max(to, from) + bytes);
    std::byte* local = warp.block.local(warp, lane).data() + frame;
    std::memmove(local + to, local + from, bytes);
  });
}

// `immediate` names the calling function.
void save_registers(Warp& warp, const Op& op) {
  const Program& program = warp.job.program;
  if (!program.is_reentrant) return;
  const Program::Registers own = program.functions[op.immediate];
  for_each_lane(warp.mask, [&](unsigned lane) {
    require_stack(warp, op, warp.lanes<U32>(op.slots[0])[lane]);
    std::vector<U64>& saved = warp.saved_registers[lane];
    for (Slot slot = own.first; slot < own.first_wide; ++slot)
      saved.push_back(warp.lanes<U32>(slot)[lane]);
    for (Slot slot = own.first_wide; slot < own.end; slot += 2)
      saved.push_back(warp.lanes<U64>(slot)[lane]);
  });
}

void restore_registers(Warp& warp, const Op& op) {
  const Program& program = warp.job.program;
  if (!program.is_reentrant) return;
  const Program::Registers own = program.functions[op.immediate];
  const std::size_t count = own.first_wide - own.first + (own.end - own.first_wide) / 2;
  for_each_lane(warp.mask, [&](unsigned lane) {
    std::vector<U64>& saved = warp.saved_registers[lane];
    if (saved.size() < count) return;
    const U64* next = &*(saved.end() - static_cast<std::ptrdiff_t>(count));
    for (Slot slot = own.first; slot < own.first_wide; ++slot)
      warp.lanes<U32>(slot)[lane] = *next++;
    for (Slot slot = own.first_wide; slot < own.end; slot += 2)
      warp.lanes<U64>(slot)[lane] = *next++;
    saved.resize(saved.size() - count);
  });
}

std::vector<Symbol> variables_in(Decoder& d, std::size_t operand) {
  std::vector<Symbol> variables;
  for (const std::string_view name : d.instruction().operand(operand).words) {
    const std::optional<Symbol> variable = d.function().symbol_named(name);
    if (!variable || variable->space != Space::local) throw Refusal{"with arguments in registers"};
    variables.push_back(*variable);
  }
  return variables;
}

void add_transfer(Decoder& d, std::size_t operand) {
  ProgramBuilder& builder = d.builder();
  const FunctionDraft& caller = d.function().code();
  const std::string_view name = d.word(operand);
  const auto callee = builder.module().functions.find(name);
  const bool is_direct = callee != builder.module().functions.end();
  if (is_direct ? builder.module().syntax.functions[callee->second].is_kernel
                : !d.function().register_named(name))
    throw Refusal{"of " + std::string(name) + ", which is no device function in its PTX"};
  const auto move_frame = [&](U32 bytes) {
    d.copy(builder.frame(),
           d.compute([](U32 a, U32 b) { return a + b; }, builder.frame(), d.constant(bytes)));
  };
  const Label back = builder.new_label();
  d.copy(builder.link(), d.constant<U32>(number(back)));
  move_frame(caller.frame_bytes);
  if (!d.function().is_kernel())
    d.add_effect(&save_registers, {}, {builder.frame()}).immediate = static_cast<S64>(caller.index);
  if (is_direct) {
    d.add_flow(Flow::branch, {}, builder.note_call(caller.index, callee->second));
  } else {
    builder.note_indirect_call(caller.index);
    const auto entry_of = [](U64 pointer, U32 count) -> U32 {
      return pointer - kFunctionWindow < count ? pointer : ~0U;
    };
    d.add_flow(Flow::jump, {d.compute(entry_of, d.input<U64>(operand),
                                      d.constant<U32>(builder.module().syntax.functions.size()))});
  }
  d.function().place(back);
  if (!d.function().is_kernel())
    d.add_effect(&restore_registers, {}, {}).immediate = static_cast<S64>(caller.index);
  move_frame(-caller.frame_bytes);
}

// `call (results), callee, (arguments), prototype;` where only the callee is required.
void decode_call(Decoder& d) {
  d.take("uni");
  d.branch_around();
  const std::size_t callee = d.instruction().operand(0).is_list ? 1 : 0;
  const bool has_arguments = d.instruction().operand(callee + 1).is_list;
  const std::vector<Symbol> results = callee > 0 ? variables_in(d, 0) : std::vector<Symbol>();
  const std::vector<Symbol> arguments =
      has_arguments ? variables_in(d, callee + 1) : std::vector<Symbol>();
  const auto add_copy = [&](U32 to, U32 from, U32 bytes) {
    d.add_effect(&copy_in_frame, {},
                 {d.builder().frame(), d.constant(to), d.constant(from), d.constant(bytes)});
  };
  const Handler system_call = system_call_named(d.word(callee));
  if (system_call != nullptr && !d.builder().module().functions.contains(d.word(callee))) {
    std::vector<Register> inputs;
    for (const Symbol& variable : arguments) inputs.push_back(d.address_of(variable));
    for (const Symbol& variable : results) inputs.push_back(d.address_of(variable));
    d.add_effect(system_call, {}, std::move(inputs)).site = d.builder().new_site();
    return;
  }
  std::size_t used = d.function().code().frame_bytes;
  for (const Symbol& variable : arguments)
    add_copy(place_in_frame(used, variable.bytes), variable.offset, variable.bytes);
  add_transfer(d, callee);
  for (const Symbol& variable : results)
    add_copy(variable.offset, place_in_frame(used, variable.bytes), variable.bytes);
}

void decode_return(Decoder& d) {
  d.take("uni");
  d.family() == "exit" || d.function().is_kernel()
      ? d.add_flow(Flow::exit)
      : d.add_flow(Flow::jump, {d.function().return_label()});
}

void decode_branch(Decoder& d) {
  d.take("uni");
  d.add_flow(Flow::branch, {}, d.function().label_named(d.word(0)));
}

void decode_indexed_branch(Decoder& d) {
  d.take("uni");
  d.take_required({"idx"});
  const std::vector<Label> targets = d.function().jump_table_named(d.word(1));
  d.function().code().has_jump_table = true;
  d.add_flow(Flow::jump, {d.compute([](U32 index, U32 first,
                                       U32 count) { return index < count ? first + index : ~0U; },
                                    d.input<U32>(0),
                                    d.constant<U32>(number(d.builder().new_jump_table(targets))),
                                    d.constant<U32>(targets.size()))});
}

void decode_trap(Decoder& d) { d.add_effect(&stop_at_trap, {}, {}); }

void decode_sleep(Decoder& d) {
  d.take_required({"u32"});
  d.add_effect(&do_nothing, {}, {}).polls = true;
}

}  // namespace

Families control_families() {
  return {{"bra", &decode_branch}, {"brx", &decode_indexed_branch}, {"call", &decode_call},
          {"ret", &decode_return}, {"exit", &decode_return},        {"trap", &decode_trap},
          {"brkpt", &decode_trap}, {"nanosleep", &decode_sleep}};
}

}  // namespace streamsan::executor
