#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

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
    bool is_negative = false;

    // The last word, if that is an integer.
    [[nodiscard]] std::optional<std::uint64_t> number() const {
      if (words.empty()) return std::nullopt;
      std::string_view digits = words.back();
      if (digits.ends_with('U')) digits.remove_suffix(1);
      int base = digits.starts_with('0') ? 8 : 10;
      if (digits.starts_with("0x") || digits.starts_with("0X")) base = 16;
      if (base == 16) digits.remove_prefix(2);
      std::uint64_t value = 0;
      const auto [stop, error] =
          std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
      if (error != std::errc{} || stop != digits.data() + digits.size()) return std::nullopt;
      return is_negative ? -value : value;
    }
  };

  // Takes the tokens after the opcode, up to the semicolon.
  PtxInstruction(std::string_view opcode, PtxTokens& tokens) : operands_(1) {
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
      operand.is_negative |= token == "-";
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
  [[nodiscard]] const std::vector<std::string_view>& parts() const { return parts_; }

  [[nodiscard]] const std::vector<Operand>& operands() const { return operands_; }
  // Empty if there are fewer.
  [[nodiscard]] const Operand& operand(std::size_t index) const {
    return index < operands_.size() ? operands_[index] : missing_;
  }

 private:
  std::vector<std::string_view> parts_;
  std::vector<Operand> operands_;
  Operand missing_;
};

}  // namespace streamsan::cuda
