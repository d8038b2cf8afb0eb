#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/ptx_literal.h"
#include "ptx/ptx_tokens.h"

namespace streamsan::cuda {

// The syntax of one statement, such as `st.global.v2.b32 [%rd1 + 8], {%r1, 0};`.
class PtxInstruction {
 public:
  struct Operand {
    // Names and numbers: several in a vector, an address or a list of arguments.
    std::vector<std::string_view> words;
    bool is_address = false;
    bool is_list = false;
    bool is_vector = false;
    bool is_inverted = false;
    std::uint64_t negative_words = 0;  // a bit for each

    [[nodiscard]] std::optional<PtxLiteral> literal(std::size_t word) const {
      if (word >= words.size() || !PtxTokens::is_number(words[word])) return std::nullopt;
      return PtxLiteral::parse(words[word], word < 64 && ((negative_words >> word) & 1) != 0);
    }

    // The last word, if that is an integer.
    [[nodiscard]] std::optional<std::uint64_t> number() const {
      const std::optional<PtxLiteral> last = literal(words.size() - 1);
      return last ? last->integer() : std::nullopt;
    }
  };

  // Takes the tokens after the opcode, up to the semicolon.
  PtxInstruction(std::string_view opcode, PtxTokens& tokens) : opcode_(opcode), operands_(1) {
    for (std::size_t dot = 0; dot != std::string_view::npos; opcode.remove_prefix(dot + 1)) {
      dot = opcode.find('.');
      const std::string_view part = opcode.substr(0, dot);
      parts_.push_back(part.substr(0, part.find(':')));  // "shared::cta" is "shared"
    }
    std::ptrdiff_t depth = 0;
    for (std::string_view token; !(token = tokens.next()).empty() && token != ";";) {
      Operand& operand = operands_.back();
      if (is_one_of(token, {"[", "{", "("})) ++depth;
      if (is_one_of(token, {"]", "}", ")"})) --depth;
      operand.is_address |= token == "[";
      operand.is_list |= token == "(";
      operand.is_vector |= token == "{";
      operand.is_inverted |= token == "!";
      if (token == "-") operand.negative_words ^= std::uint64_t{1} << (operand.words.size() % 64);
      has_expression_ |= is_one_of(token, {"*", "/", "<", ">", "&", "^", "~", "?"});
      if (PtxTokens::is_name(token) || PtxTokens::is_number(token)) operand.words.push_back(token);
      if (token == "," && depth == 0) operands_.emplace_back();
    }
  }

  static bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
  }

  // By the opcode's first part.
  [[nodiscard]] bool is(std::initializer_list<std::string_view> families) const {
    return is_one_of(parts_.front(), families);
  }
  // By any part.
  [[nodiscard]] bool has(std::initializer_list<std::string_view> qualifiers) const {
    return std::ranges::find_first_of(parts_, qualifiers) != parts_.end();
  }
  [[nodiscard]] bool has_64_bit_integers() const { return has({"b64", "u64", "s64"}); }
  [[nodiscard]] std::string_view opcode() const { return opcode_; }
  // Whether an operand is computed from constants, as `4 * 8` is. Its words do not show that.
  [[nodiscard]] bool has_expression() const { return has_expression_; }
  [[nodiscard]] const std::vector<std::string_view>& parts() const { return parts_; }

  [[nodiscard]] const std::vector<Operand>& operands() const { return operands_; }
  // Empty if there are fewer.
  [[nodiscard]] const Operand& operand(std::size_t index) const {
    return index < operands_.size() ? operands_[index] : missing_;
  }

 private:
  std::string_view opcode_;
  bool has_expression_ = false;
  std::vector<std::string_view> parts_;
  std::vector<Operand> operands_;
  Operand missing_;
};

}  // namespace streamsan::cuda
