#include "analysis/findings/suppressions.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxFileBytes = 16 << 20;
constexpr std::size_t kMaxLineBytes = 64 << 10;
constexpr std::string_view kBetweenSides = " <-> ";

std::string_view without_comment(std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '#' && (i == 0 || line[i - 1] == ' ' || line[i - 1] == '\t')) {
      return line.substr(0, i);
    }
  }
  return line;
}

// pip takes torch-geometric and torch_geometric for the same name.
std::string comparable(std::string_view package) { return replaced(lower_case(package), "-", "_"); }

struct Sides {
  std::vector<Pattern> patterns;
  std::string_view text;  // without the comment
};

// Nothing unless a side is quoted, and all else is well formed.
std::optional<Sides> quoted_sides(std::string_view text) {
  std::vector<Pattern> patterns;
  std::string_view rest = text;
  std::optional<Pattern> first = take_literal(rest);
  if (!first) {
    const std::size_t middle = without_comment(text).find(kBetweenSides);
    if (middle == std::string_view::npos) return std::nullopt;
    first = Pattern{std::string(trim(text.substr(0, middle)))};
    rest = text.substr(middle);
  }
  patterns.push_back(*first);
  if (const std::string_view arrow = trim(kBetweenSides); trim(rest).starts_with(arrow)) {
    rest = trim(trim(rest).substr(arrow.size()));
    std::optional<Pattern> second = take_literal(rest);
    if (!second) {
      second = Pattern{std::string(trim(without_comment(rest)))};
      rest.remove_prefix(second->text.size());
      if (!first->is_literal || second->text.empty()) return std::nullopt;
    }
    patterns.push_back(*second);
  }
  if (!trim(without_comment(trim(rest))).empty()) return std::nullopt;
  return Sides{patterns, text.substr(0, rest.data() - text.data())};
}

Sides bare_sides(std::string_view text) {
  const std::size_t middle = text.find(kBetweenSides);
  Sides sides{{{std::string(trim(text.substr(0, middle)))}}, text};
  if (middle != std::string_view::npos)
    sides.patterns.push_back({std::string(trim(text.substr(middle + kBetweenSides.size())))});
  return sides;
}

// So a rule can name the gap, the place, or both.
std::array<AccessSite, 2> parties_of(const Unchecked& entry) {
  return {AccessSite{.op = entry.cause}, AccessSite{.op = entry.subject, .stack = entry.stack}};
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
          "{}:{}: expected race:, mismatch:, bad-access:, possible:, hazard:, sync:, masked: or "
          "unchecked: and then a pattern, but found \"{}\"",
          origin, line_number, printable(line.substr(0, 200))));
    }
    const Sides sides =
        quoted_sides(trim(raw_line.substr(raw_line.find(':') + 1))).value_or(bare_sides(pattern));
    const PatternSet::Id first = suppressions.patterns_.add(sides.patterns[0]);
    const PatternSet::Id second =
        sides.patterns.size() > 1 ? suppressions.patterns_.add(sides.patterns[1]) : 0;
    suppressions.by_patterns_.emplace(
        Key{*category, std::min(first, second), std::max(first, second)},
        suppressions.rules_.size());
    suppressions.rules_.push_back({fmt::format("{}:{}", name_of(*category), sides.text)});
  }
  return suppressions;
}

Suppressions Suppressions::load(const std::string& path) {
  return parse(File::open(path).read_all(kMaxFileBytes), path);
}

void Suppressions::accept_package(std::string_view package) {
  by_package_.emplace(comparable(package), rules_.size());
  rules_.push_back({fmt::format("accept-races-in {}", package)});
}

bool Suppressions::accepts_package_of(const Finding& finding) {
  const auto& [name, version] = finding.package;
  if (name.empty()) return false;
  bool is_accepted = false;
  // PyTorch's version can name its build too, as in 2.11.0+cu130.
  for (const std::string& suffix :
       {std::string(), "==" + version, "==" + version.substr(0, version.find('+'))}) {
    const auto [begin, end] = by_package_.equal_range(comparable(name + suffix));
    for (auto entry = begin; entry != end; ++entry) use(rules_[entry->second]);
    is_accepted |= begin != end;
  }
  return is_accepted;
}

void Suppressions::use(Rule& rule) {
  if (!std::exchange(rule.used, true)) used_.push_back(rule.text);
}

bool Suppressions::use(Category category, PatternSet::Id one, PatternSet::Id other) {
  const auto [begin, end] =
      by_patterns_.equal_range({category, std::min(one, other), std::max(one, other)});
  for (auto entry = begin; entry != end; ++entry) use(rules_[entry->second]);
  const bool as_race = category == Category::possible && use(Category::race, one, other);
  return begin != end || as_race;
}

bool Suppressions::matches(Category category, std::span<const AccessSite> parties) {
  if (rules_.empty()) return false;
  bool matched = false;
  std::vector<std::vector<PatternSet::Id>> sides;
  for (const AccessSite& party : parties) {
    for (const PatternSet::Id id : sides.emplace_back(patterns_.matching(party)))
      matched |= use(category, 0, id);
  }
  if (sides.size() != 2) return matched;
  for (const PatternSet::Id first : sides[0]) {
    for (const PatternSet::Id second : sides[1]) matched |= use(category, first, second);
  }
  return matched;
}

bool Suppressions::matches(const Finding& finding) {
  return matches(category_of(finding), finding.parties) || accepts_package_of(finding) ||
         (races_under_another_schedule(finding) &&
          matches(category_of_race(finding.certain), finding.parties));
}

bool Suppressions::matches(const Unchecked& entry) {
  return !rules_.empty() && matches(Category::unchecked, parties_of(entry));
}

bool Suppressions::matches(const Finding& sync, const PreventedRace& race) {
  const bool by_accesses = matches(Category::masked, race.parties);
  const bool by_sync = matches(Category::masked, sync.parties);
  return matches(category_of_race(race.certain), race.parties) || by_accesses || by_sync;
}

std::vector<std::string> Suppressions::all_rules() const {
  std::vector<std::string> texts;
  for (const Rule& rule : rules_) texts.push_back(rule.text);
  return texts;
}

std::string suppression_for(Category category, std::span<const AccessSite> parties,
                            std::string_view root) {
  // Which allocation follows an early free is a matter of chance.
  if (category == Category::hazard && !parties.empty()) parties = parties.first(1);
  // A rule has two sides at most, and a mismatch's last one is the odd rank.
  if (parties.size() > 2) parties = parties.last(1);
  std::string rule = fmt::format("{}:", name_of(category));
  for (const AccessSite& party : parties) {
    if (&party != parties.data()) rule += kBetweenSides;
    rule += literal_for(party, root);
  }
  return rule;
}

std::string suppression_for(const Unchecked& entry, std::string_view root) {
  return suppression_for(Category::unchecked, parties_of(entry), root);
}

bool is_known_pytorch_race(const Finding& finding) {
  const auto is_in = [](const AccessSite& party, std::string_view function) {
    return !party.stack.empty() && party.stack[0].function == function &&
           ("/" + party.stack[0].file).ends_with("/torch/cuda/graphs.py");
  };
  // The replay fills the seed again. Where accesses are measured, its kernels are seen to read it.
  return finding.parties.size() == 2 && finding.parties[0].op == "aten::fill_" &&
         is_in(finding.parties[0], "capture_begin") && is_in(finding.parties[1], "replay");
}

}  // namespace streamsan
