#pragma once

// One side of a suppression: what it matches, and how to write one. See docs/suppressions.md.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/findings/finding.h"

namespace streamsan {

// As a rule or JSON would hold the text: bytes that are not UTF-8 are replaced.
std::string valid_utf8(const std::string& text);

struct Pattern {
  std::string text;
  bool is_literal = false;  // it was quoted, and names one line; otherwise `*` is a wildcard
};

// Takes a quoted pattern off the front of `text`, if one is there.
std::optional<Pattern> take_literal(std::string_view& text);

// The quoted pattern of the party's line, which survives moved lines.
std::string literal_for(const AccessSite& party, std::string_view root);

// A name for the file that holds on other machines: from its package, or from `root`.
std::string_view portable_name(std::string_view file, std::string_view root);

// Numbers patterns from 1. Only those with a wildcard are tried one by one.
class PatternSet {
 public:
  using Id = std::uint32_t;

  Id add(const Pattern& pattern);
  [[nodiscard]] std::vector<Id> matching(const AccessSite& party) const;

 private:
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };
  using Table = std::unordered_map<std::string, Id, TextHash, std::equal_to<>>;

  static void find(const Table& table, std::string_view text, std::vector<Id>& found);
  void match_literals(const AccessSite& party, std::vector<Id>& found) const;
  void match_name(std::string_view name, std::vector<Id>& found) const;
  void match_path(std::string_view path, std::vector<Id>& found) const;

  Table literals_;
  Table plain_;
  std::map<std::string, Id> globs_;  // each behind "*/"
  Id last_ = 0;
};

}  // namespace streamsan
