#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace streamsan::python {

// A place in a code object's co_linetable, whose format is that of CPython 3.11 and later. Seeking
// goes on from the last place, so a script that runs from top to bottom is read once.
class LineCursor {
 public:
  // The instruction's line, counted from co_firstlineno. Some instructions have none.
  std::optional<int> seek(std::string_view table, int instruction) {
    if (instruction < begin_) *this = {};
    while (instruction >= end_) {
      if (next_ >= table.size()) return std::nullopt;
      read_entry(table);
    }
    return has_line_ ? std::optional(line_) : std::nullopt;
  }

 private:
  enum Form : unsigned char { same_line = 10, no_columns = 13, full = 14, no_line = 15 };

  // An entry's first byte, and no other, has the top bit. It holds the form and the length.
  void read_entry(std::string_view table) {
    const auto head = static_cast<unsigned char>(table[next_++]);
    const int form = (head >> 3) & 15;
    begin_ = end_;
    end_ += (head & 7) + 1;
    has_line_ = form != no_line;
    if (form == no_columns || form == full) {
      line_ += signed_varint(table.substr(next_));
    } else if (form > same_line && form < no_columns) {
      line_ += form - same_line;
    }
    while (next_ < table.size() && (table[next_] & 0x80) == 0) ++next_;
  }

  static int signed_varint(std::string_view bytes) {
    unsigned value = 0;
    for (std::size_t i = 0; i < bytes.size() && i < 6; ++i) {
      value |= (bytes[i] & 63U) << (6 * i);
      if ((bytes[i] & 64) == 0) break;
    }
    const int size = static_cast<int>(value >> 1);
    return (value & 1) != 0 ? -size : size;
  }

  std::size_t next_ = 0;
  int begin_ = 0;  // the current entry's instructions
  int end_ = 0;
  int line_ = 0;
  bool has_line_ = false;
};

}  // namespace streamsan::python
