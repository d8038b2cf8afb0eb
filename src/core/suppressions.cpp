#include "core/suppressions.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxFileBytes = 16 << 20;
constexpr std::size_t kMaxLineBytes = 64 << 10;
constexpr std::string_view kBetweenSides = " <-> ";

// A pattern may leave out a path's leading folders.
bool path_matches(const std::string& pattern, std::string_view path) {
  return glob_matches(pattern, path) || glob_matches("*/" + pattern, path);
}

bool frame_matches(const std::string& pattern, const Frame& frame) {
  return glob_matches(pattern, frame.function) || path_matches(pattern, frame.file) ||
         path_matches(pattern, fmt::format("{}:{}", frame.file, frame.line)) ||
         path_matches(pattern, fmt::format("{}:{}", frame.file, frame.function)) ||
         path_matches(pattern, fmt::format("{}:{}:{}", frame.file, frame.function, frame.source));
}

bool party_matches(const std::string& pattern, const Party& party) {
  const auto matches = [&](const Frame& frame) { return frame_matches(pattern, frame); };
  return glob_matches(pattern, party.op) || std::ranges::any_of(party.stack, matches) ||
         std::ranges::any_of(party.origin_stack, matches);
}

bool finding_matches(std::string_view pattern, const std::vector<Party>& parties) {
  const std::size_t middle = pattern.find(kBetweenSides);
  const std::string first(trim(pattern.substr(0, middle)));
  if (middle == std::string_view::npos) {
    return std::ranges::any_of(parties,
                               [&](const Party& party) { return party_matches(first, party); });
  }
  const std::string second(trim(pattern.substr(middle + kBetweenSides.size())));
  return parties.size() == 2 &&
         ((party_matches(first, parties[0]) && party_matches(second, parties[1])) ||
          (party_matches(first, parties[1]) && party_matches(second, parties[0])));
}

std::string pattern_for(const Party& party, std::string_view root) {
  const Frame* site = site_of(party.stack);
  if (site == nullptr) return party.op.empty() ? "*" : party.op;
  std::string_view file = site->file;
  if (const std::size_t packages = file.rfind("-packages/"); packages != std::string_view::npos) {
    file.remove_prefix(file.find('/', packages) + 1);
  } else {
    file.remove_prefix(file.starts_with(root) ? root.size() : file.rfind('/') + 1);
  }
  std::string pattern = fmt::format("{}:{}", file, site->function);
  // Without its comment, which may change.
  const std::size_t comment = site->source.find(" #");
  if (!site->source.empty())
    pattern += fmt::format(":{}{}", trim(std::string_view(site->source).substr(0, comment)),
                           comment == std::string::npos ? "" : "*");
  // Whatever a rule cannot hold becomes a wildcard.
  for (std::size_t at = 0; (at = pattern.find("<->")) != std::string::npos;)
    pattern.replace(at, 3, "*");
  std::ranges::replace_if(
      pattern, [](unsigned char c) { return c < ' ' || c > '~' || c == '#'; }, '*');
  return pattern;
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
    if (raw_line.size() > kMaxLineBytes)
      throw Error(fmt::format("{}:{}: the line is longer than {} KiB", origin, line_number,
                              kMaxLineBytes >> 10));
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
    if (applies && finding_matches(rule.pattern, finding.parties)) {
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

std::string suppression_for(const Finding& finding, const std::vector<Party>& parties,
                            std::string_view root) {
  std::string rule = fmt::format("{}:", name_of(category_of(finding)));
  // Which allocation follows an early free is a matter of chance.
  const std::size_t sides =
      finding.kind == Kind::hazard ? std::min<std::size_t>(1, parties.size()) : parties.size();
  for (std::size_t i = 0; i < sides; ++i)
    rule += fmt::format("{}{}", i > 0 ? kBetweenSides : "", pattern_for(parties[i], root));
  return rule;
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
