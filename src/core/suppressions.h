#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/finding.h"

namespace streamsan {

// Rules of the form "category:pattern", one per line. See docs/suppressions.md.
class Suppressions {
 public:
  // Throws Error with the number of a bad line. `origin` names the text in that message.
  static Suppressions parse(std::string_view text, std::string_view origin);
  static Suppressions load(const std::string& path);

  // Also marks the rules that match as used.
  bool matches(const Finding& finding);

  // Each as "category:pattern".
  [[nodiscard]] std::vector<std::string> all_rules() const { return rules(false); }
  [[nodiscard]] std::vector<std::string> used_rules() const { return rules(true); }

 private:
  struct Rule {
    Category category;
    std::string pattern;
    bool used = false;
  };

  [[nodiscard]] std::vector<std::string> rules(bool only_used) const;

  std::vector<Rule> rules_;
};

// A rule for the finding's category between these parties, which survives moved lines. Files under
// `root` are named from there.
std::string suppression_for(const Finding& finding, const std::vector<Party>& parties,
                            std::string_view root);

// PyTorch 2.11 sets a graph's random seed on the capturing stream, and again on the replaying one,
// with no wait between. A program that uses torch.compile can neither cause nor mend that.
bool is_known_pytorch_race(const Finding& finding);

}  // namespace streamsan
