#include "core/suppressions.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxFileBytes = 16 << 20;

// A pattern may leave out a path's leading folders.
bool path_matches(const std::string& pattern, std::string_view path) {
  return glob_matches(pattern, path) || glob_matches("*/" + pattern, path);
}

bool frame_matches(const std::string& pattern, const Frame& frame) {
  return glob_matches(pattern, frame.function) || path_matches(pattern, frame.file) ||
         path_matches(pattern, fmt::format("{}:{}", frame.file, frame.line)) ||
         path_matches(pattern, fmt::format("{}:{}", frame.file, frame.function));
}

bool party_matches(const std::string& pattern, const Party& party) {
  const auto matches = [&](const Frame& frame) { return frame_matches(pattern, frame); };
  return glob_matches(pattern, party.op) || std::ranges::any_of(party.stack, matches) ||
         std::ranges::any_of(party.origin_stack, matches);
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '#' && (i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t')) {
      return line.substr(0, i);
    }
  }
  return line;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace

Suppressions Suppressions::parse(std::string_view text, std::string_view origin) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(fmt::format("{} is not UTF-8 text (is it UTF-16?): save it as UTF-8", origin));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Suppressions suppressions;
  std::size_t line_number = 0;
  for (const std::string_view raw_line : split_lines(text)) {
    ++line_number;
    const std::string_view line = trim(without_comment(raw_line));
    if (line.empty()) continue;
    const std::size_t colon = line.find(':');
    const auto category = category_named(lower_case(trim(line.substr(0, colon))));
    const auto pattern = colon == std::string_view::npos ? "" : trim(line.substr(colon + 1));
    if (!category || pattern.empty()) {
      throw Error(fmt::format(
          "{}:{}: expected race:, possible:, hazard: or sync: and then a pattern, but found \"{}\"",
          origin, line_number, printable(line.substr(0, 200))));
    }
    suppressions.rules_.push_back({*category, std::string(pattern)});
  }
  return suppressions;
}

Suppressions Suppressions::load(const std::string& path) {
  return parse(File::open(path).read_all(kMaxFileBytes), path);
}

bool Suppressions::matches(const Finding& finding) {
  const Category category = category_of(finding);
  bool matched = false;
  for (Rule& rule : rules_) {
    const bool applies = rule.category == category ||
                         (rule.category == Category::race && category == Category::possible);
    if (applies && std::ranges::any_of(finding.parties, [&](const Party& party) {
          return party_matches(rule.pattern, party);
        })) {
      matched = rule.used = true;
    }
  }
  return matched;
}

std::vector<std::string> Suppressions::rules(bool only_used) const {
  std::vector<std::string> texts;
  for (const Rule& rule : rules_) {
    if (rule.used || !only_used)
      texts.push_back(fmt::format("{}:{}", name_of(rule.category), rule.pattern));
  }
  return texts;
}

bool is_known_pytorch_race(const Finding& finding) {
  const auto is_fill_in = [](const Party& party, const std::string& place) {
    return party.op == "aten::fill_" && !party.stack.empty() &&
           frame_matches(place, party.stack[0]);
  };
  return finding.parties.size() == 2 &&
         is_fill_in(finding.parties[0], "torch/cuda/graphs.py:capture_begin") &&
         is_fill_in(finding.parties[1], "torch/cuda/graphs.py:replay");
}

}  // namespace streamsan
