#include "ptx/ptx.h"

#include <optional>
#include <unordered_map>
#include <utility>

#include "ptx/pointer_flow.h"
#include "ptx/ptx_addresses.h"
#include "ptx/ptx_arithmetic.h"
#include "ptx/ptx_instruction.h"
#include "ptx/ptx_registers.h"
#include "ptx/ptx_tokens.h"

namespace streamsan::cuda {
namespace {

// What each device function does through its parameters.
using Callees = std::unordered_map<std::string_view, PtxKernel>;

// Reads one kernel or device function, from after its name.
class FunctionReader {
 public:
  FunctionReader(PtxTokens& tokens, const Callees& callees) : tokens_(tokens), callees_(callees) {}

  std::optional<PtxKernel> read() {
    if (!read_parameters() || !read_body()) return std::nullopt;
    registers_.resolve_variables();
    PtxKernel kernel = flow_.solve(parameter_count_);
    for (const auto& [name, parameter] : parameters_) {
      PointerUse& use = kernel.parameters[parameter.index];
      if (parameter.is_lost && use != PointerUse::write) use = PointerUse::unknown;
    }
    kernel.reaches_other_memory |= uses_descriptor_;
    return kernel;
  }

 private:
  using Op = PointerFlow::Op;
  using Operand = PtxInstruction::Operand;
  using Value = PointerFlow::Value;
  static constexpr std::size_t kMaxNesting = 64;
  static constexpr std::uint64_t kWordBytes = 8;

  struct Parameter {
    std::size_t index = 0;
    bool can_hold_pointer = false;
    bool is_pointer = false;
    // Its address is taken, so we do not see which words are loaded.
    bool is_lost = false;
    std::map<std::uint64_t, Value> words;
  };

  bool read_parameters() {
    Parameter next;
    for (std::string_view token; (token = tokens_.next()) != "{";) {
      if (token.empty() || token == ";") return false;
      if (PtxTokens::is_name(token)) {
        next.index = parameter_count_++;
        next.can_hold_pointer |= tokens_.peek() == "[";
        parameters_[token] = std::exchange(next, {});
      } else if (token.front() == '.') {
        const auto says = [&](const char* text) { return token.find(text) != token.npos; };
        next.can_hold_pointer |= says(".u64") || says(".s64") || says(".b64") || says(".b128");
        next.is_pointer |= says(".ptr");
      }
    }
    return true;
  }

  bool read_body() {
    for (registers_.open_scope(); registers_.depth() > 0;) {
      const std::string_view token = tokens_.next();
      if (token.empty() || registers_.depth() > kMaxNesting) return false;
      if (token == "{") {
        registers_.open_scope();
      } else if (token == "}") {
        registers_.close_scope();
      } else if (token == "@") {
        if (tokens_.next() == "!") tokens_.next();
        is_predicated_ = true;
      } else if (token == ".loc" || token == ".file") {
        tokens_.skip_past("\n");
      } else if (token.front() == '.') {
        read_directive(PtxInstruction(token, tokens_));
      } else if (tokens_.peek() == ":") {
        tokens_.next();
        registers_.pass_label();
      } else if (PtxTokens::is_name(token)) {
        read_instruction(PtxInstruction(token, tokens_));
        is_predicated_ = false;
      } else if (token != ";") {
        return false;
      }
    }
    return true;
  }

  // The arguments of a call are in the parameter space, and are followed as registers are.
  void read_directive(const PtxInstruction& directive) {
    if (!directive.has({"reg", "param"})) return;
    for (const Operand& operand : directive.operands()) {
      for (const std::string_view name : operand.words) registers_.declare(name);
    }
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

  PtxTokens& tokens_;
  const Callees& callees_;
  PointerFlow flow_;
  PtxRegisters registers_{flow_};
  const Value lost_word_ = flow_.add_origin(PointerFlow::kNoParameter);
  std::unordered_map<std::string_view, Parameter> parameters_;
  std::size_t parameter_count_ = 0;
  bool is_predicated_ = false;
  bool uses_descriptor_ = false;
};

// A function's calls of those that come after it in the text count as calls of unknown code.
Callees read_device_functions(std::string_view text) {
  Callees callees;
  PtxTokens tokens(text);
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token != ".func") continue;
    if (tokens.peek() == "(") tokens.skip_past(")");  // the result
    const std::string_view name = tokens.next();
    if (auto function = FunctionReader(tokens, callees).read())
      callees[name] = std::move(*function);
  }
  return callees;
}

}  // namespace

PtxKernels read_ptx(std::string_view text) {
  const Callees callees = read_device_functions(text);
  PtxKernels kernels;
  PtxTokens tokens(text);
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token != ".entry") continue;
    const std::string name(tokens.next());
    if (auto kernel = FunctionReader(tokens, callees).read()) kernels[name] = std::move(*kernel);
  }
  return kernels;
}

}  // namespace streamsan::cuda
