#pragma once

#include <deque>

#include "virtual/executor/decode/program_builder.h"

namespace streamsan::executor {

class Decoder;

enum class Space : std::uint8_t { global, shared, local, parameter, generic };

// A variable or a function, as an address: `base`, if there is one, plus `offset`.
struct Symbol {
  Space space = Space::global;
  Register base;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

// A call's arguments and then its results lie at the start of the callee's frame.
inline std::size_t place_in_frame(std::size_t& used, std::size_t bytes) {
  constexpr std::size_t kAlignment = 16;
  return place_after(used, {.element_bytes = bytes, .alignment = kAlignment});
}

// Goes through one function's statements, and knows what its names stand for.
class FunctionDecoder {
 public:
  FunctionDecoder(ProgramBuilder& builder, std::size_t index);

  // Hands its drafts to the builder. Throws Error if a kernel's body cannot be read.
  void decode(void (*decode_instruction)(Decoder&));

  [[nodiscard]] ProgramBuilder& builder() const { return builder_; }
  [[nodiscard]] bool is_kernel() const { return function_.is_kernel; }
  FunctionDraft& code() { return code_; }
  void place(Label label) { code_.labels.emplace_back(label, code_.drafts.size()); }
  // These two are the function's own.
  [[nodiscard]] Register carry() const { return carry_; }
  [[nodiscard]] Register return_label() const { return return_label_; }

  std::optional<Register> register_named(std::string_view name);
  bool is_predicate(std::string_view name);
  std::optional<Symbol> symbol_named(std::string_view name);
  // These two throw Refusal.
  [[nodiscard]] Label label_named(std::string_view name) const;
  [[nodiscard]] std::vector<Label> jump_table_named(std::string_view name) const;

 private:
  struct Scope {
    Scope* outer = nullptr;
    std::unordered_map<std::string_view, const cuda::PtxVariable*> variables;
    std::unordered_map<std::string_view, const cuda::PtxVariable*> numbered;
    std::unordered_map<std::string_view, Register> registers;
    std::unordered_map<std::string_view, std::size_t> offsets;  // in the frame, or the parameters
    std::unordered_map<std::string_view, Label> labels;
    std::unordered_map<std::string_view, const cuda::PtxInstruction*> jump_tables;
  };

  void declare_parameters(Scope& scope);
  void declare_all(const std::vector<cuda::PtxStatement>& body);
  void decode_step(const cuda::PtxStep& step, void (*decode_instruction)(Decoder&));
  Symbol shared_symbol(const cuda::PtxVariable& variable);
  Program::Line line_of(const cuda::PtxStep& step);

  ProgramBuilder& builder_;
  const cuda::PtxFunction& function_;
  FunctionDraft code_;
  std::deque<Scope> scopes_;  // that of the parameters, then the others in the order of the text
  Scope* scope_ = nullptr;
  std::set<std::uint32_t> predicates_;
  Register carry_ = builder_.new_register(false);
  Register return_label_ = builder_.new_register(false);
};

}  // namespace streamsan::executor
