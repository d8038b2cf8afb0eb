#include "report/fail_on.h"

#include "base/error.h"

namespace streamsan {

FailOn FailOn::named(const std::vector<std::string>& names) {
  FailOn fail_on;
  for (const std::string& name : names) {
    const std::optional<Category> category = category_named(name);
    if (!category) throw Error("unknown kind of finding: " + name);
    fail_on.add({*category});
  }
  return fail_on;
}

std::vector<std::string> FailOn::known_names() {
  return {kCategoryNames.begin(), kCategoryNames.end()};
}

bool FailOn::selects(const Finding& finding) const {
  return has(category_of(finding)) || (has(Category::masked) && !finding.prevented.empty()) ||
         std::ranges::any_of(finding.related, [&](const RelatedRace& race) {
           return has(category_of_related(race));
         });
}

std::vector<std::string> FailOn::names() const {
  std::vector<std::string> names;
  for (const Category category : categories_) names.emplace_back(name_of(category));
  return names;
}

void FailOn::add(const FailOn& other) {
  for (const Category category : other.categories_) {
    if (!has(category)) categories_.push_back(category);
  }
}

}  // namespace streamsan
