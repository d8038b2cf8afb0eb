#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "analysis/findings/finding.h"

namespace streamsan {

// The value of --fail-on: the categories that fail a run.
class FailOn {
 public:
  FailOn() = default;
  FailOn(std::initializer_list<Category> categories) : categories_(categories) {}
  static FailOn by_default() { return {Category::race, Category::mismatch, Category::bad_access}; }
  // Throws Error for a name that is no category's.
  static FailOn named(const std::vector<std::string>& names);
  // The names of all the categories that there are.
  static std::vector<std::string> known_names();

  [[nodiscard]] bool has(Category category) const {
    return std::ranges::count(categories_, category) > 0;
  }
  // By the finding's own category, or by a race that it groups or prevents.
  [[nodiscard]] bool selects(const Finding& finding) const;
  // In the order that they were given in.
  [[nodiscard]] std::vector<std::string> names() const;

  void add(const FailOn& other);

  bool operator==(const FailOn&) const = default;

 private:
  std::vector<Category> categories_;
};

}  // namespace streamsan
