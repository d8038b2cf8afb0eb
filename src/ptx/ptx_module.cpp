#include "ptx/ptx_module.h"

#include <array>
#include <bit>
#include <utility>

namespace streamsan::cuda {
namespace {

constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 36;
constexpr std::uint64_t kMaxAlignment = 1 << 16;

std::uint64_t integer_in(std::string_view token) {
  const auto literal = PtxLiteral::parse(token, false);
  return literal ? literal->integer().value_or(0) : 0;
}

// ".reg.b32" is two of them.
std::vector<std::string_view> keywords_in(std::string_view token) {
  std::vector<std::string_view> keywords;
  while (token.starts_with('.')) {
    keywords.push_back(token.substr(1, token.find('.', 1) - 1));
    token.remove_prefix(1 + keywords.back().size());
  }
  return keywords;
}

std::optional<PtxSpace> space_named(std::string_view keyword) {
  constexpr std::array<std::string_view, 6> kNames{"reg",    "param",  "local",
                                                   "shared", "global", "const"};
  const auto* found = std::ranges::find(kNames, keyword.substr(0, keyword.find(':')));
  if (found == kNames.end()) return std::nullopt;
  return static_cast<PtxSpace>(found - kNames.begin());
}

bool begins_declaration(std::string_view token) {
  return token.starts_with('.') && space_named(keywords_in(token).front());
}

// Zero for what is no type.
std::uint64_t bytes_of_type(std::string_view keyword) {
  if (keyword == "pred") return 1;
  if (keyword.ends_with("16x2")) return 4;
  if (keyword.empty() || std::string_view("busf").find(keyword[0]) == std::string_view::npos)
    return 0;
  const std::uint64_t bits = integer_in(keyword.substr(keyword.starts_with("bf") ? 2 : 1));
  return bits <= 128 ? bits / 8 : 0;
}

// All that stands before a variable's name.
PtxVariable read_kind(std::string_view first, PtxTokens& tokens) {
  PtxVariable kind;
  for (std::string_view token = first;; token = tokens.next()) {
    for (const std::string_view keyword : keywords_in(token)) {
      // What follows `.ptr` describes the memory that is pointed to.
      kind.is_pointer |= keyword == "ptr";
      if (keyword == "align") {
        const std::uint64_t alignment = std::min(integer_in(tokens.next()), kMaxAlignment);
        if (!kind.is_pointer) kind.alignment = alignment;
      } else if (keyword == "attribute") {
        tokens.skip_past(")");
      } else if (keyword == "v2" || keyword == "v4") {
        kind.elements = integer_in(keyword.substr(1));
      } else if (const std::uint64_t bytes = bytes_of_type(keyword)) {
        kind.type = keyword;
        kind.element_bytes = bytes;
      } else if (!kind.is_pointer) {
        kind.space = space_named(keyword).value_or(kind.space);
      }
    }
    if (!tokens.peek().starts_with('.')) break;
  }
  kind.alignment = std::bit_ceil(std::max(kind.alignment, kind.bytes()));
  return kind;
}

std::optional<PtxVariable> read_name(PtxVariable variable, PtxTokens& tokens) {
  if (!PtxTokens::is_name(tokens.peek())) return std::nullopt;
  variable.name = tokens.next();
  variable.is_numbered = tokens.peek() == "<";
  if (variable.is_numbered) tokens.skip_past(">");
  while (tokens.peek() == "[") {
    tokens.next();
    const std::uint64_t count = integer_in(tokens.peek());
    if (count > 0 && variable.elements > kMaxElements / count) return std::nullopt;
    variable.is_array = true;
    variable.elements *= count;
    tokens.skip_past("]");
  }
  if (tokens.peek() == "=") {
    tokens.next();
    variable.initializer = tokens.take_until(';');
  }
  return variable;
}

void read_declaration(std::string_view first, PtxTokens& tokens, auto& variables) {
  const PtxVariable kind = read_kind(first, tokens);
  while (const auto variable = read_name(kind, tokens)) {
    variables.emplace_back(*variable);
    if (tokens.next() != ",") return;
  }
}

// Returns false if the list is damaged. There need not be one.
bool read_list(PtxTokens& tokens, std::vector<PtxVariable>& variables) {
  if (tokens.peek() != "(") return true;
  tokens.next();
  for (std::string_view token; (token = tokens.next()) != ")";) {
    if (token == ",") continue;
    if (!begins_declaration(token)) return false;
    const auto variable = read_name(read_kind(token, tokens), tokens);
    if (!variable) return false;
    variables.push_back(*variable);
  }
  return true;
}

// From after its opening brace. Empty if it has no end.
std::string_view read_block(std::string_view brace, PtxTokens& tokens) {
  std::size_t depth = 1;
  for (std::string_view token; !(token = tokens.next()).empty();) {
    depth += token == "{" ? 1 : 0;
    if (token == "}" && --depth == 0) return {brace.begin(), token.end()};
  }
  return {};
}

std::optional<PtxFunction> read_function(bool is_kernel, PtxTokens& tokens) {
  PtxFunction function{.is_kernel = is_kernel};
  if (!read_list(tokens, function.results)) return std::nullopt;
  function.name = tokens.next();
  if (!read_list(tokens, function.parameters)) return std::nullopt;
  std::string_view directive;
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == ";" && directive != ".pragma") break;
    if (token.starts_with('.')) directive = token;
    if (PtxTokens::is_number(token) && (directive == ".maxntid" || directive == ".reqntid"))
      function.max_threads = std::max<std::uint64_t>(function.max_threads, 1) * integer_in(token);
    if (token != "{") continue;
    function.body = read_block(token, tokens);
    if (!function.body.empty()) return function;
  }
  return std::nullopt;
}

void read_file(PtxTokens& tokens, PtxModule& module) {
  const std::uint64_t number = integer_in(tokens.next());
  const std::string_view line = tokens.take_until('\n');
  const std::size_t quote = line.find('"');
  if (quote != std::string_view::npos)
    module.files[number] = line.substr(quote + 1, line.rfind('"') - quote - 1);
}

// Reads `.loc 2 10 5, function_name $L0, inlined_at 1 20 3`, whose second place may in turn have
// been inlined, as an earlier directive has said.
class Locations {
 public:
  // The line itself, and the one in the function's own body that led there.
  std::pair<PtxLine, PtxLine> read(PtxTokens tokens) {
    const Place place = read_place(tokens);
    tokens.skip_past("inlined_at");
    Place caller = read_place(tokens);
    if (const auto outer = callers_.find(caller); outer != callers_.end()) caller = outer->second;
    if (caller[1] != 0) callers_[place] = caller;
    return {{place[0], place[1]}, {caller[0], caller[1]}};
  }

 private:
  using Place = std::array<std::uint32_t, 3>;

  static Place read_place(PtxTokens& tokens) {
    Place place{};
    for (std::uint32_t& number : place) number = integer_in(tokens.next());
    return place;
  }

  std::map<Place, Place> callers_;
};

}  // namespace

PtxModule parse_module(std::string_view text) {
  PtxModule module;
  PtxTokens tokens(text);
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == ".entry" || token == ".func") {
      if (auto function = read_function(token == ".entry", tokens))
        module.functions.push_back(std::move(*function));
    } else if (token == ".file") {
      read_file(tokens, module);
    } else if (token == ".target") {
      const std::string_view name = tokens.next();
      if (name.starts_with("sm_"))
        std::from_chars(name.data() + 3, name.data() + name.size(), module.architecture);
    } else if (token == "{") {
      read_block(token, tokens);  // a section for debuggers
    } else if (begins_declaration(token)) {
      read_declaration(token, tokens, module.variables);
    }
  }
  return module;
}

std::optional<std::vector<PtxStatement>> parse_body(const PtxFunction& function) {
  constexpr std::size_t kMaxNesting = 64;
  std::vector<PtxStatement> statements;
  std::pair<PtxLine, PtxLine> location;
  Locations locations;
  std::pair<std::string_view, bool> guard;
  std::size_t depth = 0;
  PtxTokens tokens(function.body);
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == "{") {
      if (++depth > kMaxNesting) return std::nullopt;
      statements.emplace_back(PtxScopeOpened{});
    } else if (token == "}") {
      statements.emplace_back(PtxScopeClosed{});
      if (--depth == 0) return statements;
    } else if (token == "@") {
      guard.second = tokens.peek() == "!";
      if (guard.second) tokens.next();
      guard.first = tokens.next();
    } else if (token == ".loc") {
      location = locations.read(PtxTokens(tokens.take_until('\n')));
    } else if (token == ".file") {
      tokens.skip_past("\n");
    } else if (begins_declaration(token)) {
      read_declaration(token, tokens, statements);
    } else if (tokens.peek() == ":") {
      tokens.next();
      statements.emplace_back(PtxLabel{token});
    } else if (PtxTokens::is_name(token) || token.starts_with('.')) {
      statements.emplace_back(
          PtxStep{{token, tokens}, guard.first, guard.second, location.first, location.second});
      guard = {};
    } else if (token != ";") {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace streamsan::cuda
