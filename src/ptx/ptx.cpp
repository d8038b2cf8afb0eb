#include "ptx/ptx.h"

#include <optional>
#include <unordered_map>
#include <utility>

#include "ptx/pointer_flow.h"
#include "ptx/ptx_addresses.h"
#include "ptx/ptx_arithmetic.h"
#include "ptx/ptx_module.h"
#include "ptx/ptx_registers.h"

namespace streamsan::cuda {
namespace {

// What each device function does through its parameters.
using Callees = std::unordered_map<std::string_view, PtxKernel>;

// Follows the pointers of one kernel or device function.
class FunctionReader {
 public:
  explicit FunctionReader(const Callees& callees) : callees_(callees) {}

  std::optional<PtxKernel> read(const PtxFunction& function) {
    const auto body = parse_body(function);
    if (!body) return std::nullopt;
    for (const PtxVariable& parameter : function.parameters) {
      const bool is_wide = parameter.element_bytes >= kWordBytes && parameter.type != "f64";
      parameters_[parameter.name] = {parameter_count_++, is_wide || parameter.is_array,
                                     parameter.is_pointer};
    }
    for (const PtxStatement& statement : *body)
      std::visit([this](const auto& concrete) { follow(concrete); }, statement);
    registers_.resolve_variables();
    PtxKernel kernel = flow_.solve(parameter_count_);
    for (const auto& [name, parameter] : parameters_) {
      PointerUse& use = kernel.parameters[parameter.index];
      if (parameter.is_lost && use != PointerUse::write) use = PointerUse::unknown;
    }
    kernel.reaches_other_memory |= uses_descriptor_;
    kernel.uses_descriptors = uses_descriptor_;
    return kernel;
  }

 private:
  using Op = PointerFlow::Op;
  using Operand = PtxInstruction::Operand;
  using Value = PointerFlow::Value;
  static constexpr std::uint64_t kWordBytes = 8;

  struct Parameter {
    std::size_t index = 0;
    bool can_hold_pointer = false;
    bool is_pointer = false;
    // Its address is taken, so we do not see which words are loaded.
    bool is_lost = false;
    std::map<std::uint64_t, Value> words;
  };

  void follow(PtxScopeOpened) { registers_.open_scope(); }
  void follow(PtxScopeClosed) { registers_.close_scope(); }
  void follow(PtxLabel) { registers_.pass_label(); }

  // The arguments of a call are in the parameter space, and are followed as registers are.
  void follow(const PtxVariable& variable) {
    if (variable.space == PtxSpace::reg || variable.space == PtxSpace::param)
      registers_.declare(variable.name);
  }

  void follow(const PtxStep& step) {
    is_predicated_ = !step.guard.empty();
    if (!step.instruction.opcode().starts_with('.')) read_instruction(step.instruction);
  }

  void read_instruction(const PtxInstruction& instruction) {
    if (instruction.is({"ld"}) && instruction.has({"param"}))
      return read_parameter_load(instruction);
    for (const Operand& operand : instruction.operands()) {
      for (const std::string_view word : operand.words) {
        if (Parameter* parameter = parameter_named(word)) parameter->is_lost = true;
      }
    }
    if (instruction.is({"call"})) {
      read_call(instruction);
    } else if (instruction.is({"st"}) && instruction.has({"param"})) {
      read_argument_store(instruction);
    } else if (std::ranges::any_of(instruction.operands(), &Operand::is_address)) {
      read_memory_instruction(instruction);
    } else if (instruction.operands().size() > 1) {
      read_computation(instruction);
    }
  }

  Parameter* parameter_named(std::string_view name) {
    const auto found = parameters_.find(name);
    return found != parameters_.end() ? &found->second : nullptr;
  }

  // The members of a struct are origins of their own.
  Value word_of(Parameter& parameter, std::uint64_t offset) {
    if (!parameter.can_hold_pointer) return PointerFlow::kInteger;
    const auto [word, is_new] = parameter.words.try_emplace(offset / kWordBytes);
    if (is_new) word->second = flow_.add_origin(parameter.index);
    if (is_new && parameter.is_pointer) flow_.declare_pointer(word->second);
    return word->second;
  }

  void read_parameter_load(const PtxInstruction& load) {
    const Operand& targets = load.operand(0);
    const Operand& address = load.operand(1);
    if (address.words.empty()) return;
    Parameter* parameter = parameter_named(address.words[0]);
    if (parameter == nullptr) {
      // Through a register it is a part of a lost parameter, and otherwise the result of a call.
      const bool is_indexed = address.words[0].starts_with('%');
      return assign(targets, is_indexed ? lost_word_ : PointerFlow::kLoaded);
    }
    const bool is_vector = load.has({"v2", "v4"});
    parameter->is_lost |= load.has({"b128"}) || (is_vector && targets.words.size() == 1);
    const bool is_wide = load.has_64_bit_integers();
    const std::uint64_t step = is_wide || load.has({"f64"})             ? 8
                               : load.has({"b32", "u32", "s32", "f32"}) ? 4
                                                                        : 1;
    std::uint64_t offset = address.number().value_or(0);
    for (const std::string_view target : targets.words) {
      const Value word = word_of(*parameter, offset);
      registers_.assign(target, is_wide ? word : flow_.add(Op::scramble, word), is_predicated_);
      offset += step;
    }
  }

  void read_argument_store(const PtxInstruction& store) {
    if (store.operand(0).words.empty()) return;
    const Value value = registers_.value_of(store.operand(1), Op::choice);
    // A struct is stored member by member, and the callee may return or store any of them.
    registers_.assign(store.operand(0).words[0], value, true);
    flow_.remember(value);
  }

  // `call (results), callee, (arguments), prototype;` where only the callee is required.
  void read_call(const PtxInstruction& call) {
    const std::size_t at = call.operand(0).is_list ? 1 : 0;
    const std::string_view name = call.operand(at).words.empty() ? "" : call.operand(at).words[0];
    const auto found = callees_.find(name);
    const PtxKernel* callee = found != callees_.end() ? &found->second : nullptr;
    const bool is_system_call =
        PtxInstruction::is_one_of(name, {"vprintf", "__assertfail", "malloc", "free"});
    const std::vector<std::string_view>& arguments = call.operand(at + 1).words;
    for (std::size_t i = 0; i < arguments.size() && !is_system_call; ++i) {
      const bool is_known = callee != nullptr && i < callee->parameters.size();
      const PointerUse use = is_known ? callee->parameters[i] : PointerUse::unknown;
      const Value argument = registers_.value_of(arguments[i]);
      flow_.remember(argument);
      if (use != PointerUse::none) flow_.access(argument, use);
    }
    uses_descriptor_ |= callee != nullptr && callee->uses_descriptors;
    if (callee != nullptr ? callee->reaches_other_memory : !is_system_call)
      flow_.access(PointerFlow::kLoaded, PointerUse::unknown);
    if (at > 0) assign(call.operand(0), PointerFlow::kLoaded);
  }

  void read_memory_instruction(const PtxInstruction& instruction) {
    constexpr std::size_t kMaxAddresses = 3;
    uses_descriptor_ |= goes_through_descriptor(instruction);
    const bool fills_tensor_map = instruction.has({"global_address"});
    std::size_t addresses = 0;
    for (const Operand& operand : instruction.operands()) {
      if (operand.words.empty()) continue;
      if (operand.is_address && addresses < kMaxAddresses) {
        // Further words are a constant offset, or coordinates.
        const PointerUse use = use_of_address(instruction, addresses++);
        if (use != PointerUse::none) flow_.access(registers_.value_of(operand.words[0]), use);
      } else if (fills_tensor_map) {
        flow_.access(registers_.value_of(operand), PointerUse::unknown);
      } else if (addresses > 0) {
        flow_.store(registers_.value_of(operand, Op::choice));
      }
    }
    if (instruction.operand(0).is_address) return;
    assign(instruction.operand(0), instruction.has({"shared", "local"})
                                       ? PointerFlow::kLoadedFromScratch
                                       : PointerFlow::kLoaded);
  }

  void read_computation(const PtxInstruction& instruction) {
    const Value result = PtxArithmetic(instruction, registers_, flow_).result();
    const std::vector<std::string_view>& targets = instruction.operand(0).words;
    const bool splits = instruction.is({"mov"}) && targets.size() > 1;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const bool is_high_half = targets.size() == 2 && i == 1;
      const Value value = splits && !is_high_half ? flow_.add(Op::scramble, result) : result;
      registers_.assign(targets[i], value, is_predicated_);
    }
  }

  void assign(const Operand& targets, Value value) {
    for (const std::string_view name : targets.words)
      registers_.assign(name, value, is_predicated_);
  }

  const Callees& callees_;
  PointerFlow flow_;
  PtxRegisters registers_{flow_};
  const Value lost_word_ = flow_.add_origin(PointerFlow::kNoParameter);
  std::unordered_map<std::string_view, Parameter> parameters_;
  std::size_t parameter_count_ = 0;
  bool is_predicated_ = false;
  bool uses_descriptor_ = false;
};

}  // namespace

PtxKernels read_ptx(std::string_view text) {
  const PtxModule module = parse_module(text);
  // A function's calls of those that come after it in the text count as calls of unknown code.
  Callees callees;
  for (const PtxFunction& function : module.functions) {
    if (function.is_kernel) continue;
    if (auto uses = FunctionReader(callees).read(function)) callees[function.name] = *uses;
  }
  PtxKernels kernels;
  for (const PtxFunction& function : module.functions) {
    if (!function.is_kernel) continue;
    if (auto uses = FunctionReader(callees).read(function))
      kernels[std::string(function.name)] = *uses;
  }
  return kernels;
}

}  // namespace streamsan::cuda
