#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <vector>

namespace streamsan::fusion {

using NodeId = std::uint32_t;

// An index: a constant, plus multiples of a kernel's nodes.
struct Affine {
  struct Term {
    NodeId node = 0;
    std::int64_t factor = 0;
    auto operator<=>(const Term&) const = default;
  };

  std::int64_t constant = 0;
  std::vector<Term> terms;  // by their nodes

  auto operator<=>(const Affine&) const = default;

  [[nodiscard]] std::int64_t factor_of(NodeId node) const {
    const auto term = std::ranges::find(terms, node, &Term::node);
    return term != terms.end() ? term->factor : 0;
  }

  void add(NodeId node, std::int64_t factor) {
    if (factor == 0) return;
    const auto place = std::ranges::lower_bound(terms, node, {}, &Term::node);
    if (place != terms.end() && place->node == node) {
      place->factor += factor;
    } else {
      terms.insert(place, {node, factor});
    }
  }

  void add(const Affine& other, std::int64_t factor = 1) {
    constant += other.constant * factor;
    for (const Term& term : other.terms) add(term.node, term.factor * factor);
  }
};

}  // namespace streamsan::fusion
