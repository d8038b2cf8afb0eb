#include "virtual/executor/decode/function_decoder.h"

#include <fmt/format.h>

#include "base/error.h"
#include "events/library_headers.h"
#include "virtual/executor/decode/decoder.h"
#include "virtual/executor/machine/job.h"

namespace streamsan::executor {
namespace {

using namespace cuda;

void refuse_when_reached(Warp& warp, const Op& op) {
  throw Failure{Failure::Kind::unsupported, warp.job.program.texts[op.immediate]};
}

PtxStep step_of(std::string_view opcode) {
  PtxTokens no_operands("");
  return {{opcode, no_operands}};
}

}  // namespace

FunctionDecoder::FunctionDecoder(ProgramBuilder& builder, std::size_t index)
    : builder_(builder), function_(builder.module().syntax.functions[index]), code_{index} {}

void FunctionDecoder::declare_parameters(Scope& scope) {
  std::size_t kernel_bytes = 0;
  for (const auto* list : {&function_.parameters, &function_.results}) {
    for (const PtxVariable& variable : *list) {
      if (variable.space != PtxSpace::param && !is_kernel()) continue;
      scope.variables[variable.name] = &variable;
      scope.offsets[variable.name] = is_kernel()
                                         ? place_after(kernel_bytes, variable)
                                         : place_in_frame(code_.frame_bytes, variable.bytes());
    }
  }
}

// Ahead of the instructions, since those need later labels, and the size of the frame.
void FunctionDecoder::declare_all(const std::vector<PtxStatement>& body) {
  constexpr std::size_t kFrameAlignment = 32;
  Scope* scope = &scopes_.emplace_back();
  declare_parameters(*scope);
  std::string_view last_label;
  for (const PtxStatement& statement : body) {
    if (std::holds_alternative<PtxScopeOpened>(statement)) {
      scope = &scopes_.emplace_back(Scope{scope});
    } else if (std::holds_alternative<PtxScopeClosed>(statement)) {
      scope = scope->outer;
    } else if (const auto* label = std::get_if<PtxLabel>(&statement)) {
      scope->labels[last_label = label->name] = builder_.new_label();
    } else if (const auto* variable = std::get_if<PtxVariable>(&statement)) {
      (variable->is_numbered ? scope->numbered : scope->variables)[variable->name] = variable;
      if (variable->space == PtxSpace::local || variable->space == PtxSpace::param)
        scope->offsets[variable->name] = place_after(code_.frame_bytes, *variable);
    } else if (const auto& step = std::get<PtxStep>(statement);
               step.instruction.opcode() == ".branchtargets") {
      scope->jump_tables[last_label] = &step.instruction;
    }
  }
  // A frame that took no room would let a recursion go on for ever.
  code_.frame_bytes += is_kernel() ? 0 : 1;
  place_after(code_.frame_bytes, {.alignment = kFrameAlignment});
}

void FunctionDecoder::decode(void (*decode_instruction)(Decoder&)) {
  const auto body = parse_body(function_);
  if (!body) throw Error(fmt::format("the PTX of {} cannot be read", function_.name));
  declare_all(*body);
  scope_ = &scopes_.front();
  place(static_cast<Label>(code_.index));
  if (!is_kernel()) {
    const PtxStep entry = step_of("entry");
    Decoder(*this, entry).copy(return_label_, builder_.link());
  }
  std::size_t opened = 0;
  for (const PtxStatement& statement : *body) {
    if (std::holds_alternative<PtxScopeOpened>(statement)) {
      scope_ = &scopes_[++opened];
    } else if (std::holds_alternative<PtxScopeClosed>(statement)) {
      scope_ = scope_->outer;
    } else if (const auto* label = std::get_if<PtxLabel>(&statement)) {
      place(label_named(label->name));
    } else if (const auto* step = std::get_if<PtxStep>(&statement)) {
      if (!step->instruction.opcode().starts_with('.')) decode_step(*step, decode_instruction);
    }
  }
  decode_step(step_of("ret"), decode_instruction);
  builder_.add(std::move(code_));
}

// An instruction that no thread gets to does no harm, however unknown.
void FunctionDecoder::decode_step(const PtxStep& step, void (*decode_instruction)(Decoder&)) {
  const std::size_t first = code_.drafts.size();
  const std::size_t labels = code_.labels.size();
  const Program::Line line = line_of(step);
  try {
    Decoder decoder(*this, step);
    decode_instruction(decoder);
    decoder.finish();
  } catch (const Refusal& refusal) {
    code_.drafts.resize(first);
    code_.labels.resize(labels);
    const std::string message = fmt::format("the instruction {}{}{}", step.instruction.opcode(),
                                            refusal.detail.empty() ? "" : " ", refusal.detail);
    code_.drafts.push_back({.op = {.run = &refuse_when_reached,
                                   .immediate = builder_.text(message),
                                   .is_guard_inverted = step.is_guard_inverted,
                                   .flow = Flow::effect},
                            .guard = register_named(step.guard).value_or(Register{})});
  }
  for (Draft& draft : std::span(code_.drafts).subspan(first)) draft.line = line;
}

// A line in the headers of CUDA or PyTorch says less than the one that it is inlined into.
Program::Line FunctionDecoder::line_of(const PtxStep& step) {
  const auto& files = builder_.module().syntax.files;
  for (const PtxLine line : {step.line, step.inlined_at}) {
    const auto file = files.find(line.file);
    if (file != files.end() && line.line != 0 && !is_library_header(file->second))
      return {builder_.text(std::string(file->second)), line.line};
  }
  return {};
}

std::optional<Register> FunctionDecoder::register_named(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    if (const auto known = scope->registers.find(name); known != scope->registers.end())
      return known->second;
    const auto own = scope->variables.find(name);
    const auto numbered = scope->numbered.find(stem);
    const PtxVariable* variable = own != scope->variables.end() ? own->second
                                  : numbered != scope->numbered.end() && stem != name
                                      ? numbered->second
                                      : nullptr;
    if (variable == nullptr) continue;
    if (variable->space != PtxSpace::reg || variable->elements != 1 || variable->element_bytes > 8)
      return std::nullopt;
    const Register declared = builder_.new_register(variable->element_bytes == 8);
    if (variable->type == "pred") predicates_.insert(declared.id);
    return scope->registers[name] = declared;
  }
  return std::nullopt;
}

bool FunctionDecoder::is_predicate(std::string_view name) {
  return predicates_.contains(register_named(name).value_or(Register{}).id);
}

Symbol FunctionDecoder::shared_symbol(const PtxVariable& variable) {
  if (const auto offset = builder_.shared_offset_of(variable)) return {Space::shared, {}, *offset};
  return {Space::shared, builder_.preset({Preset::Source::dynamic_shared_begin})};
}

std::optional<Symbol> FunctionDecoder::symbol_named(std::string_view name) {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    const auto own = scope->variables.find(name);
    if (own == scope->variables.end()) continue;
    const PtxVariable& variable = *own->second;
    if (variable.space == PtxSpace::shared) return shared_symbol(variable);
    const auto offset = scope->offsets.find(name);
    if (offset == scope->offsets.end()) return std::nullopt;
    if (is_kernel() && scope->outer == nullptr)
      return Symbol{Space::parameter, {}, kParameterWindow + offset->second, variable.bytes()};
    return Symbol{Space::local, builder_.frame(), offset->second, variable.bytes()};
  }
  const LoadedModule& module = builder_.module();
  if (const auto global = module.globals.find(name); global != module.globals.end())
    return Symbol{Space::global, {}, global->second.begin};
  if (const auto function = module.functions.find(name); function != module.functions.end())
    return Symbol{Space::global, {}, kFunctionWindow + function->second};
  const auto variable = std::ranges::find(module.syntax.variables, name, &PtxVariable::name);
  if (variable == module.syntax.variables.end() || variable->space != PtxSpace::shared)
    return std::nullopt;
  return shared_symbol(*variable);
}

Label FunctionDecoder::label_named(std::string_view name) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    if (const auto label = scope->labels.find(name); label != scope->labels.end())
      return label->second;
  }
  throw Refusal{fmt::format("with the unknown label {}", name)};
}

std::vector<Label> FunctionDecoder::jump_table_named(std::string_view name) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    const auto table = scope->jump_tables.find(name);
    if (table == scope->jump_tables.end()) continue;
    std::vector<Label> targets;
    for (const PtxInstruction::Operand& operand : table->second->operands()) {
      for (const std::string_view word : operand.words) targets.push_back(label_named(word));
    }
    return targets;
  }
  throw Refusal{fmt::format("with the unknown table {}", name)};
}

}  // namespace streamsan::executor
