#include "cuda/ptx.h"

#include <optional>
#include <unordered_map>
#include <utility>

#include "cuda/pointer_flow.h"
#include "cuda/ptx_tokens.h"

namespace streamsan::cuda {
namespace {

using Value = PointerFlow::Value;

struct Operand {
  std::vector<std::string_view> names;
  bool is_address = false;
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// What an instruction does through its `index`th address.
PointerUse use_of_address(std::string_view opcode, std::string_view family, std::size_t index) {
  if (is_one_of(family, {"ld", "ldu", "ldmatrix"})) return PointerUse::read;
  if (is_one_of(family, {"st", "atom", "red", "stmatrix"})) return PointerUse::write;
  if (opcode.find("prefetch") != std::string_view::npos) return PointerUse::none;
  // A tensor map holds the real address, which we cannot see.
  if (family == "cp" && opcode.find(".tensor") == std::string_view::npos) {
    return index == 0 ? PointerUse::write : PointerUse::read;
  }
  return PointerUse::unknown;
}

// Reads one kernel, from after its name.
class KernelReader {
 public:
  explicit KernelReader(PtxTokens& tokens) : tokens_(tokens) {}

  std::optional<std::vector<PointerUse>> read() {
    if (!read_parameters() || !read_body()) return std::nullopt;
    return flow_.solve();
  }

 private:
  using Names = std::unordered_map<std::string_view, Value>;
  static constexpr std::size_t kMaxNesting = 64;

  bool read_parameters() {
    for (std::string_view token; (token = tokens_.next()) != "{";) {
      if (token.empty() || token == ";") return false;
      if (PtxTokens::is_name(token)) parameters_[token] = flow_.add_parameter();
    }
    return true;
  }

  bool read_body() {
    for (scopes_.emplace_back(); !scopes_.empty();) {
      const std::string_view token = tokens_.next();
      if (token.empty() || scopes_.size() > kMaxNesting) return false;
      if (token == "{") {
        scopes_.emplace_back();
      } else if (token == "}") {
        scopes_.pop_back();
      } else if (token == "@") {
        if (tokens_.next() == "!") tokens_.next();
      } else if (is_one_of(token, {".loc", ".file"})) {
        tokens_.skip_past("\n");
      } else if (token.front() == '.') {
        read_directive(token);
      } else if (tokens_.peek() == ":") {
        tokens_.next();
      } else if (PtxTokens::is_name(token)) {
        read_instruction(token);
      } else if (token != ";") {
        return false;
      }
    }
    return true;
  }

  void read_directive(std::string_view directive) {
    for (const Operand& operand : read_operands()) {
      if (!directive.starts_with(".reg")) continue;
      for (const std::string_view name : operand.names) scopes_.back()[name] = flow_.add_value();
    }
  }

  std::vector<Operand> read_operands() {
    std::vector<Operand> operands(1);
    int depth = 0;
    for (std::string_view token; !(token = tokens_.next()).empty() && token != ";";) {
      if (is_one_of(token, {"[", "{", "("})) ++depth;
      if (is_one_of(token, {"]", "}", ")"})) --depth;
      if (token == "[") operands.back().is_address = true;
      if (token == "," && depth == 0) operands.emplace_back();
      // "%v.x" is a part of the vector "%v".
      if (PtxTokens::is_name(token))
        operands.back().names.push_back(token.substr(0, token.find('.')));
    }
    return operands;
  }

  Value value_named(std::string_view name) {
    if (const auto parameter = parameters_.find(name); parameter != parameters_.end()) {
      flow_.uses(parameter->second, PointerUse::unknown);  // its address is taken
      return parameter->second;
    }
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return scopes_.front()[name] = flow_.add_value();
  }

  void assign(Value result, const Operand& targets) {
    for (const std::string_view name : targets.names) flow_.assigns(result, value_named(name));
  }

  void use(const Operand& operand, PointerUse how) {
    if (how == PointerUse::none) return;
    for (const std::string_view name : operand.names) flow_.uses(value_named(name), how);
  }

  void read_instruction(std::string_view opcode) {
    const std::string_view family = opcode.substr(0, opcode.find('.'));
    const std::vector<Operand> operands = read_operands();
    if (family == "ld" && operands.size() > 1 && operands[1].names.size() == 1 &&
        parameters_.contains(operands[1].names[0])) {
      assign(parameters_[operands[1].names[0]], operands[0]);
    } else if (family == "call") {
      for (const Operand& operand : operands) use(operand, PointerUse::unknown);
    } else if (std::ranges::any_of(operands, &Operand::is_address)) {
      read_memory_instruction(opcode, family, operands);
    } else if (!is_one_of(family, {"setp", "set", "isspacep"})) {
      read_computation(family, operands);
    }
  }

  void read_memory_instruction(std::string_view opcode, std::string_view family,
                               const std::vector<Operand>& operands) {
    std::size_t addresses = 0;
    for (const Operand& operand : operands) {
      if (operand.is_address) {
        use(operand, use_of_address(opcode, family, addresses++));
      } else if (addresses > 0) {
        use(operand, PointerUse::unknown);  // a pointer that is stored can come back anywhere
      }
    }
  }

  void read_computation(std::string_view family, const std::vector<Operand>& operands) {
    const bool chooses = is_one_of(family, {"selp", "slct"});
    Value result = flow_.add_value();
    for (std::size_t i = 1; i < operands.size(); ++i) {
      for (const std::string_view name : operands[i].names) flow_.feeds(value_named(name), result);
      if (chooses && i == 1) assign(std::exchange(result, flow_.add_value()), operands[0]);
    }
    assign(result, operands[0]);
  }

  PtxTokens& tokens_;
  PointerFlow flow_;
  Names parameters_;
  std::vector<Names> scopes_;
};

}  // namespace

PtxKernels read_ptx(std::string_view text) {
  PtxKernels kernels;
  PtxTokens tokens(text);
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token != ".entry") continue;
    const std::string name(tokens.next());
    if (auto uses = KernelReader(tokens).read()) kernels[name] = {std::move(*uses)};
  }
  return kernels;
}

}  // namespace streamsan::cuda
