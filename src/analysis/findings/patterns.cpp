#include "analysis/findings/patterns.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace streamsan {
namespace {

constexpr std::string_view kAnyFolders = "*/";

std::string quoted_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Without its comment, which may change.
std::string_view code_of(const Frame& frame) {
  const std::string_view line = frame.source;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (quote != 0) {
      if (line[i] == quote) quote = 0;
      if (line[i] == '\\') ++i;
    } else if (line[i] == '"' || line[i] == '\'') {
      quote = line[i];
    } else if (line.substr(i).starts_with(is_native(frame) ? "//" : "#")) {
      return trim(line.substr(0, i));
    }
  }
  return trim(line);
}

// What follows the file's name in a literal. Without its text, only a number tells a line apart.
std::string place_in_file(const Frame& site) {
  if (const std::string_view code = code_of(site); !code.empty())
    return fmt::format(":{}:{}", site.function, code);
  return site.internal || site.line == 0 ? ":" + site.function
                                         : fmt::format(":{}:{}", site.function, site.line);
}

// The path, and what is left of it without one leading folder after another.
template <class Visit>
void for_each_tail(std::string_view path, Visit&& visit) {
  for (std::size_t slash = 0; slash != std::string_view::npos;) {
    visit(path);
    slash = path.find('/');
    path.remove_prefix(slash + 1);
  }
}

}  // namespace

std::string valid_utf8(const std::string& text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return is_ascii ? text : nlohmann::json::parse(quoted_text(text)).get<std::string>();
}

std::optional<Pattern> take_literal(std::string_view& text) {
  if (!text.starts_with('"')) return std::nullopt;
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  if (end >= text.size()) return std::nullopt;
  const auto json = nlohmann::json::parse(text.substr(0, end + 1), nullptr, false);
  if (!json.is_string()) return std::nullopt;
  text.remove_prefix(end + 1);
  return Pattern{json.get<std::string>(), true};
}

std::string_view portable_name(std::string_view file, std::string_view root) {
  if (const std::size_t packages = file.rfind("-packages/"); packages != std::string_view::npos)
    return file.substr(file.find('/', packages) + 1);
  return file.substr(file.starts_with(root) ? root.size() : file.rfind('/') + 1);
}

std::string literal_for(const AccessSite& party, std::string_view root) {
  const Frame* site = site_of(party.stack);
  if (site == nullptr) return quoted_text(party.op);
  const std::string_view path = package_path(*site);
  return quoted_text(std::string(path.empty() ? portable_name(site->file, root) : path) +
                     place_in_file(*site));
}

PatternSet::Id PatternSet::add(const Pattern& pattern) {
  Id& id = pattern.is_literal ? literals_[pattern.text]
           : pattern.text.find('*') == std::string::npos
               ? plain_[pattern.text]
               : globs_[std::string(kAnyFolders) + pattern.text];
  if (id == 0) id = ++last_;
  return id;
}

void PatternSet::find(const Table& table, std::string_view text, std::vector<Id>& found) {
  if (const auto entry = table.find(text); entry != table.end()) found.push_back(entry->second);
}

void PatternSet::match_literals(const AccessSite& party, std::vector<Id>& found) const {
  if (party.stack.empty()) return find(literals_, valid_utf8(party.op), found);
  const auto match = [&](const Frame& site, const std::string& place) {
    for_each_tail(valid_utf8(site.file), [&](std::string_view file) {
      find(literals_, std::string(file) + valid_utf8(place), found);
    });
  };
  // Stored rules name the first line outside PyTorch, and a line inside it by its function alone.
  for (const Frame* site : {site_of(party.stack), first_external_frame(party.stack)}) {
    match(*site, place_in_file(*site));
    if (site->internal) match(*site, ":" + site->function);
  }
}

void PatternSet::match_name(std::string_view name, std::vector<Id>& found) const {
  find(plain_, name, found);
  for (const auto& [glob, id] : globs_) {
    if (glob_matches(std::string_view(glob).substr(kAnyFolders.size()), name)) found.push_back(id);
  }
}

void PatternSet::match_path(std::string_view path, std::vector<Id>& found) const {
  match_name(path, found);
  for_each_tail(path, [&](std::string_view tail) { find(plain_, tail, found); });
  for (const auto& [glob, id] : globs_) {
    if (glob_matches(glob, path)) found.push_back(id);
  }
}

std::vector<PatternSet::Id> PatternSet::matching(const AccessSite& party) const {
  std::vector<Id> found;
  if (!literals_.empty()) match_literals(party, found);
  if (plain_.empty() && globs_.empty()) return found;
  match_name(party.op, found);
  for (const Stack* stack : {&party.stack, &party.origin_stack}) {
    for (const Frame& frame : *stack) {
      match_name(frame.function, found);
      match_path(frame.file, found);
      match_path(fmt::format("{}:{}", frame.file, frame.line), found);
      match_path(fmt::format("{}:{}", frame.file, frame.function), found);
      match_path(fmt::format("{}:{}:{}", frame.file, frame.function, frame.source), found);
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace streamsan
