#pragma once

// Python files as statements, so that a fix can be placed between two of them. This is no parser:
// it knows only quotes, brackets, comments and indentation.

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/source_file.h"
#include "events/frame.h"

namespace streamsan {

struct PythonFile;

// A simple statement, or the header of a block.
struct Statement {
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  std::string indentation;
  std::string text;  // on one line, without comments
  const Statement* parent = nullptr;
  const Statement* previous = nullptr;
  const PythonFile* file = nullptr;

  // Its first word, or "def" for "async def".
  [[nodiscard]] std::string_view keyword() const;
  // The innermost block around it that begins with the word, or null.
  [[nodiscard]] const Statement* enclosing(std::string_view word) const;
  [[nodiscard]] bool is_inside(const Statement* block) const;
};

struct PythonFile {
  std::deque<Statement> statements;
  std::map<std::string, std::string, std::less<>> modules;  // the names that imports give them
  bool is_whole = true;                                     // or else only one line of it is known
};

class PythonSources {
 public:
  // Where the file is gone or has changed, the frame's own text is all there is. Null for native
  // code. The statement lives as long as this object.
  const Statement* statement_at(const Frame& frame);

 private:
  SourceFiles files_;
  std::map<std::string, PythonFile> parsed_;
};

// The text with what stands in quotes and brackets blanked out.
std::string outside_brackets(std::string_view text);
std::vector<std::string_view> split_at_commas(std::string_view text);
// "a", "a.b"
bool is_dotted_name(std::string_view text);

struct Assignment {
  std::string_view target;
  std::string_view value;
};
// Both are empty unless the text assigns to one name, attribute or item.
Assignment assignment_in(std::string_view text);
// Those of the first call whose text ends in `callee`.
std::vector<std::string_view> arguments_of(std::string_view text, std::string_view callee);
// What stands before ".method(", if that is a dotted name.
std::string_view receiver_of(std::string_view text, std::string_view method);

}  // namespace streamsan
