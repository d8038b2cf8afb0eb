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

  [[nodiscard]] bool matches(const Finding& finding) const;

 private:
  struct Rule {
    Category category;
    std::string pattern;
  };

  std::vector<Rule> rules_;
};

// PyTorch 2.11 sets a graph's random seed on the capturing stream, and again on the replaying one,
// with no wait between. A program that uses torch.compile can neither cause nor mend that.
bool is_known_pytorch_race(const Finding& finding);

}  // namespace streamsan
