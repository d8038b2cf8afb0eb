#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/findings/patterns.h"

namespace streamsan {

// Rules of the form "category:pattern", one per line. See docs/suppressions.md.
class Suppressions {
 public:
  // Throws Error with the number of a bad line. `origin` names the text in that message.
  static Suppressions parse(std::string_view text, std::string_view origin);
  static Suppressions load(const std::string& path);

  // Accepts the races and hazards that are the fault of "name" or "name==version".
  void accept_package(std::string_view package);

  // These also mark the rules that match as used.
  bool matches(Category category, std::span<const AccessSite> parties);
  // A hazard that is a race under another schedule also matches the rules for that race.
  bool matches(const Finding& finding);
  bool accepts_package_of(const Finding& finding);
  bool matches(const Unchecked& entry);
  // By the rules for masked races, and by those for the race itself.
  bool matches(const Finding& sync, const PreventedRace& race);

  // Each as "category:pattern".
  [[nodiscard]] std::vector<std::string> all_rules() const;
  // In the order of their first use.
  [[nodiscard]] const std::vector<std::string>& used_rules() const { return used_; }

 private:
  struct Rule {
    std::string text;
    bool used = false;
  };
  // The lower id comes first. It is zero for a rule with one pattern.
  using Key = std::tuple<Category, PatternSet::Id, PatternSet::Id>;

  void use(Rule& rule);
  bool use(Category category, PatternSet::Id one, PatternSet::Id other);

  PatternSet patterns_;
  std::vector<Rule> rules_;
  std::multimap<Key, std::size_t> by_patterns_;
  std::multimap<std::string, std::size_t> by_package_;
  std::vector<std::string> used_;
};

// A rule for just these lines, which survives their moving. Files under `root` are named from
// there.
std::string suppression_for(Category category, std::span<const AccessSite> parties,
                            std::string_view root);
std::string suppression_for(const Unchecked& entry, std::string_view root);

// PyTorch 2.11 sets a graph's random seed on the capturing stream, and again on the replaying one,
// with no wait between. A program that uses torch.compile can neither cause nor mend that.
bool is_known_pytorch_race(const Finding& finding);

}  // namespace streamsan
