#include "core/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace streamsan {
namespace {

constexpr std::array<std::string_view, 4> kCategoryNames{"race", "possible", "hazard", "sync"};

std::string site_key(const Stack& stack, const std::string& op) {
  const Frame* site = site_of(stack);
  if (site == nullptr) return op;
  return site->line > 0 ? fmt::format("{}:{}", site->file, site->line) : site->function + op;
}

}  // namespace

std::string_view name_of(Category category) { return kCategoryNames.at(number(category)); }

std::optional<Category> category_named(std::string_view name) {
  const auto* found = std::ranges::find(kCategoryNames, name);
  if (found == kCategoryNames.end()) return std::nullopt;
  return static_cast<Category>(found - kCategoryNames.begin());
}

Category category_of(const Finding& finding) {
  if (finding.kind == Kind::hazard) return Category::hazard;
  return finding.certain ? Category::race : Category::possible;
}

std::string fold_key(const Finding& finding) {
  std::vector<std::string> sites;
  if (finding.kind == Kind::hazard && finding.memory && !finding.parties.empty()) {
    // The fault is the free, whichever allocation happens to come next.
    sites = {site_key(finding.parties[0].stack, finding.parties[0].op),
             site_key(finding.memory->freed_at, "")};
  } else {
    for (const Party& party : finding.parties) sites.push_back(site_key(party.stack, party.op));
  }
  std::sort(sites.begin(), sites.end());
  return fmt::format("{}\n{}", number(finding.kind), fmt::join(sites, "\n"));
}

bool fold(Finding& kept, const Finding& repeat) {
  const std::uint64_t count = kept.count + repeat.count;
  const bool upgraded = repeat.certain && !kept.certain;
  if (upgraded) kept = repeat;
  kept.count = count;
  return upgraded;
}

}  // namespace streamsan
