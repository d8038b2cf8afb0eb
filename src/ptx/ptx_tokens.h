#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

namespace streamsan::cuda {

// Cuts PTX into words, such as "ld.global.b32" and "%rd1", and single marks.
class PtxTokens {
 public:
  explicit PtxTokens(std::string_view text) : rest_(text) {}

  // Empty at the end.
  std::string_view next() {
    skip_blanks_and_comments();
    std::size_t size = 0;
    while (size < rest_.size() && is_in_word(rest_[size])) {
      ++size;
      if (rest_.substr(size).starts_with("::")) size += 2;
    }
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(size, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

  [[nodiscard]] std::string_view peek() const { return PtxTokens(*this).next(); }

  void skip_past(std::string_view mark) {
    const std::size_t found = rest_.find(mark);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + mark.size());
  }

  // Leaves the mark itself.
  std::string_view take_until(char mark) {
    const std::string_view text = rest_.substr(0, rest_.find(mark));
    rest_.remove_prefix(text.size());
    return text;
  }

  static bool is_number(std::string_view token) {
    return !token.empty() && std::isdigit(static_cast<unsigned char>(token[0])) != 0;
  }

  static bool is_name(std::string_view token) {
    return !token.empty() && is_in_word(token[0]) && token[0] != '.' && !is_number(token);
  }

 private:
  static bool is_in_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' ||
           c == '.';
  }

  void skip_blanks_and_comments() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        skip_past("\n");
      } else if (rest_.starts_with("/*")) {
        skip_past("*/");
      } else if (rest_.front() == '"') {
        rest_.remove_prefix(1);
        skip_past("\"");
      } else if (std::isspace(static_cast<unsigned char>(rest_.front())) != 0) {
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
};

}  // namespace streamsan::cuda
