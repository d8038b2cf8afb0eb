#include "virtual/executor/decode/program_builder.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "base/demangle.h"
#include "base/error.h"
#include "virtual/executor/decode/slot_allocation.h"

namespace streamsan::executor {
namespace {

constexpr std::size_t kStackBytes = 32 << 10;
constexpr std::size_t kMaxLocalBytes = 512 << 10;
constexpr std::size_t kMaxSharedBytes = 1 << 20;

}  // namespace

ProgramBuilder::ProgramBuilder(const LoadedModule& module, std::size_t kernel)
    : module_(module),
      needed_{kernel},
      labels_(static_cast<std::uint32_t>(module.syntax.functions.size())) {
  program_.name = function_name(std::string(module.syntax.functions[kernel].name));
}

std::optional<std::size_t> ProgramBuilder::next_function() {
  if (functions_.size() == needed_.size()) return std::nullopt;
  return needed_[functions_.size()];
}

Register ProgramBuilder::preset(Preset preset) {
  const auto [entry, is_new] = presets_.try_emplace(preset);
  if (is_new) entry->second = new_register(preset.bytes == 8);
  return entry->second;
}

Label ProgramBuilder::new_jump_table(const std::vector<Label>& targets) {
  const auto first = static_cast<Label>(labels_);
  for (const Label target : targets) aliases_.emplace_back(new_label(), target);
  return first;
}

Label ProgramBuilder::note_call(std::size_t caller, std::size_t callee) {
  if (std::ranges::count(needed_, callee) == 0) needed_.push_back(callee);
  calls_.emplace(caller, callee);
  return static_cast<Label>(callee);
}

void ProgramBuilder::note_indirect_call(std::size_t caller) {
  for (std::size_t callee = 0; callee < module_.syntax.functions.size(); ++callee) {
    if (!module_.syntax.functions[callee].is_kernel) note_call(caller, callee);
  }
}

std::uint32_t ProgramBuilder::text(const std::string& text) {
  const auto [entry, is_new] = texts_.try_emplace(text, program_.texts.size());
  if (is_new) program_.texts.push_back(text);
  return entry->second;
}

std::optional<std::uint32_t> ProgramBuilder::shared_offset_of(const cuda::PtxVariable& variable) {
  if (variable.elements == 0) {
    dynamic_alignment_ = std::max<std::size_t>(dynamic_alignment_, variable.alignment);
    return std::nullopt;
  }
  const auto [entry, is_new] = shared_offsets_.try_emplace(variable.name.data());
  if (is_new) entry->second = static_cast<std::uint32_t>(place_after(shared_bytes_, variable));
  return entry->second;
}

bool ProgramBuilder::can_reach(std::size_t from, std::size_t to,
                               std::set<std::size_t>& seen) const {
  const auto [first, last] = calls_.equal_range(from);
  return std::any_of(first, last, [&](const auto& call) {
    return call.second == to ||
           (seen.insert(call.second).second && can_reach(call.second, to, seen));
  });
}

void ProgramBuilder::append(const FunctionDraft& function,
                            const std::vector<std::uint32_t>& slots) {
  for (const auto& [label, place] : function.labels)
    program_.labels[number(label)] = static_cast<std::uint32_t>(program_.ops.size() + place);
  for (const Draft& draft : function.drafts) {
    Op op = draft.op;
    std::size_t next = 0;
    for (const Register used : draft.outputs) op.slots.at(next++) = slots[used.id];
    for (const Register used : draft.inputs) op.slots.at(next++) = slots[used.id];
    op.guard = slots[draft.guard.id];
    op.is_plain =
        op.flow <= Flow::effect && op.guard == Op::kNoGuard && op.rounding == Rounding::nearest;
    if (draft.target) op.immediate = static_cast<std::int64_t>(number(*draft.target));
    program_.ops.push_back(op);
    program_.lines.push_back(draft.line);
  }
}

// A call is a branch backwards too, and counts as polling if any function before it does.
void ProgramBuilder::mark_polling_loops() {
  std::int64_t last_poll = -1;
  for (std::size_t at = 0; at < program_.ops.size(); ++at) {
    Op& op = program_.ops[at];
    if (op.flow == Flow::branch) op.polls = op.immediate <= last_poll;
    if (op.polls) last_poll = static_cast<std::int64_t>(at);
  }
}

Program ProgramBuilder::finish() {
  std::vector<std::uint32_t> slots(registers_ + 1);
  program_.slots = Op::kNoGuard + 1;
  for (const auto& [preset, owner] : presets_) {
    program_.presets.emplace_back(slots[owner.id] = program_.slots, preset);
    program_.slots += owner.is_wide ? 2 : 1;
  }
  program_.labels.resize(labels_);
  program_.functions.resize(module_.syntax.functions.size());
  program_.ops.push_back({.flow = Flow::exit});  // so that no label is at zero
  program_.lines.emplace_back();
  std::size_t local_bytes = 0;
  // Callees go first, so that lanes which call catch up with those which do not.
  for (const FunctionDraft& function : std::views::reverse(functions_)) {
    program_.functions[function.index] = allocate_slots(function, slots, program_.slots);
    append(function, slots);
    local_bytes += function.frame_bytes;
    std::set<std::size_t> seen;
    program_.is_reentrant |= can_reach(function.index, function.index, seen);
  }
  for (const auto& [alias, target] : aliases_)
    program_.labels[number(alias)] = program_.labels[number(target)];
  for (Op& op : program_.ops) {
    if (op.flow == Flow::branch) op.immediate = program_.labels[op.immediate];
  }
  mark_polling_loops();
  if (program_.slots > std::numeric_limits<Slot>::max() || local_bytes > kMaxLocalBytes ||
      shared_bytes_ > kMaxSharedBytes) {
    throw Error("it has too many registers, or too much local or shared memory");
  }
  program_.entry = program_.labels[needed_.front()];
  program_.local_bytes = local_bytes + (program_.is_reentrant ? kStackBytes : 0);
  program_.static_shared_bytes = shared_bytes_;
  program_.dynamic_shared_begin = place_after(shared_bytes_, {.alignment = dynamic_alignment_});
  return std::move(program_);
}

}  // namespace streamsan::executor
