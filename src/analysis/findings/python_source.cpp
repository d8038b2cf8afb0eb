#include "analysis/findings/python_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_part_of_name(unsigned char c) { return c == '_' || c >= 0x80 || std::isalnum(c) != 0; }

std::string_view first_word(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_part_of_name) - text.begin());
}

// The place after the string that begins at `begin`.
std::size_t end_of_string(std::string_view text, std::size_t begin) {
  const std::string triple(3, text[begin]);
  const std::string quote = text.substr(begin, 3) == triple ? triple : triple.substr(2);
  for (std::size_t at = begin + quote.size(); at < text.size(); ++at) {
    if (text.substr(at, quote.size()) == quote) return at + quote.size();
    if (text[at] == '\n' && quote.size() == 1) return at;
    if (text[at] == '\\') ++at;
  }
  return text.size();
}

int depth_change(char c) {
  return c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
}

// Takes one statement's text off the front.
std::string take_statement(std::string_view& rest) {
  std::string text;
  std::size_t at = 0;
  for (int depth = 0; at < rest.size() && (rest[at] != '\n' || depth > 0);) {
    const char c = rest[at];
    if (c == '"' || c == '\'') {
      const std::size_t end = end_of_string(rest, at);
      text += rest.substr(at, end - at);
      at = end;
    } else if (c == '#') {
      at = std::min(rest.find('\n', at), rest.size());
    } else if (c == '\\' || c == '\n') {
      text += ' ';
      at = std::min(rest.find_first_not_of(" \t", std::min(rest.find('\n', at), rest.size()) + 1),
                    rest.size());
    } else {
      depth += depth_change(c);
      text += rest[at++];
    }
  }
  rest.remove_prefix(at);
  return std::string(trim(text));
}

void note_imports(const Statement& statement, PythonFile& file) {
  constexpr std::string_view kAs = " as ";
  constexpr std::string_view kImport = "import ";
  const std::string_view text = statement.text;
  const std::size_t import = text.find(kImport);
  const bool is_from_torch = text.starts_with("from torch import ");
  if ((import != 0 && !is_from_torch) || statement.enclosing("def") != nullptr) return;
  const std::string prefix = is_from_torch ? "torch." : "";
  for (const std::string_view each : split_at_commas(text.substr(import + kImport.size()))) {
    if (const std::size_t alias = each.find(kAs); alias != kNowhere) {
      file.modules.emplace(prefix + std::string(each.substr(0, alias)),
                           each.substr(alias + kAs.size()));
    } else {
      file.modules[prefix + std::string(first_word(each))] = first_word(each);
    }
  }
}

void split_into_statements(std::string_view rest, std::uint32_t line, PythonFile& file) {
  for (const Statement* previous = nullptr; !rest.empty(); ++line) {
    const std::string_view begin = rest;
    Statement statement{.first_line = line, .previous = previous, .file = &file};
    statement.indentation = rest.substr(0, rest.find_first_not_of(" \t"));
    statement.text = take_statement(rest);
    statement.last_line = line += std::count(begin.begin(), begin.end() - rest.size(), '\n');
    if (!rest.empty()) rest.remove_prefix(1);
    if (statement.text.empty()) continue;
    statement.parent = previous;
    while (statement.parent != nullptr &&
           statement.parent->indentation.size() >= statement.indentation.size())
      statement.parent = statement.parent->parent;
    previous = &file.statements.emplace_back(std::move(statement));
    note_imports(*previous, file);
  }
}

}  // namespace

std::string_view Statement::keyword() const {
  const std::string_view word = first_word(text);
  return word == "async" ? first_word(trim(std::string_view(text).substr(word.size()))) : word;
}

const Statement* Statement::enclosing(std::string_view word) const {
  const Statement* block = parent;
  while (block != nullptr && block->keyword() != word) block = block->parent;
  return block;
}

bool Statement::is_inside(const Statement* block) const {
  return parent == block || (parent != nullptr && parent->is_inside(block));
}

const Statement* PythonSources::statement_at(const Frame& frame) {
  if (frame.line == 0 || is_native(frame)) return nullptr;
  if (!frame.source.empty() && files_.line(frame.file, frame.line) == frame.source) {
    const auto [entry, is_new] = parsed_.try_emplace(frame.file);
    if (is_new) split_into_statements(files_.text(frame.file), 1, entry->second);
    const std::deque<Statement>& all = entry->second.statements;
    const auto found = std::ranges::lower_bound(all, frame.line, {}, &Statement::last_line);
    if (found != all.end() && found->first_line <= frame.line) return &*found;
  }
  PythonFile& part = parsed_[fmt::format("{}\n{}\n{}", frame.file, frame.line, frame.source)];
  if (std::exchange(part.is_whole, false)) {
    split_into_statements(frame.source, frame.line, part);
    if (part.statements.empty()) part.statements.push_back({frame.line, frame.line});
    part.statements[0].file = &part;
  }
  return &part.statements.front();
}

std::string outside_brackets(std::string_view text) {
  std::string outside(text.size(), ' ');
  int depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] == '"' || text[at] == '\'') {
      at = end_of_string(text, at);
      continue;
    }
    const int before = std::exchange(depth, depth + depth_change(text[at]));
    if (std::min(before, depth) <= 0) outside[at] = text[at];
    ++at;
  }
  return outside;
}

std::vector<std::string_view> split_at_commas(std::string_view text) {
  const std::string outside = outside_brackets(text);
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(outside.find(',', begin), text.size());
    parts.push_back(trim(text.substr(begin, end - begin)));
  }
  return parts;
}

bool is_dotted_name(std::string_view text) {
  return !text.empty() && !text.starts_with('.') &&
         std::ranges::all_of(text, [](char c) { return c == '.' || is_part_of_name(c); });
}

Assignment assignment_in(std::string_view text) {
  const std::string outside = outside_brackets(text);
  const std::size_t sign = outside.find('=');
  if (sign == kNowhere || text.substr(sign, 2) == "==") return {};
  const std::string_view target = trim(text.substr(0, std::min(sign, outside.find(':'))));
  const std::string_view name = target.substr(0, target.find('['));
  if (!is_dotted_name(name) || (name != target && !target.ends_with(']')) ||
      outside.find(',') < sign || target == "else" || target == "try" || target == "finally")
    return {};
  return {target, trim(text.substr(sign + 1))};
}

std::vector<std::string_view> arguments_of(std::string_view text, std::string_view callee) {
  const std::size_t call = text.find(fmt::format("{}(", callee));
  if (call == kNowhere) return {};
  const std::string_view rest = text.substr(call + callee.size());
  return split_at_commas(rest.substr(1, outside_brackets(rest).find(')') - 1));
}

std::string_view receiver_of(std::string_view text, std::string_view method) {
  const std::size_t end = text.find(fmt::format(".{}(", method));
  if (end == kNowhere) return {};
  std::size_t begin = end;
  while (begin > 0 && (text[begin - 1] == '.' || is_part_of_name(text[begin - 1]))) --begin;
  const std::string_view receiver = text.substr(begin, end - begin);
  return is_dotted_name(receiver) ? receiver : std::string_view();
}

}  // namespace streamsan
