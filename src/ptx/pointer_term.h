#pragma once

#include <algorithm>

namespace streamsan::cuda {

// The part that one origin, such as a parameter, has in a value. With the value written as
// `k * origin + rest`, an address goes through the origin if k is 1. So `a + (b - a)` goes through
// b alone. Terms form a lattice of small height, with the default as its bottom.
struct PointerTerm {
  // How much of the origin's bits the rest can hold.
  enum class Residue : signed char { none, low_bits, any_bits };
  // Stands for every k from 2 on.
  static constexpr int kMany = 2;

  static PointerTerm absent() { return {0, 0, 0}; }
  static PointerTerm whole() { return {1, 1, 1}; }
  static PointerTerm null() { return {0, 0, kMany}; }
  static PointerTerm any_multiple() { return {0, kMany, 0}; }

  // The range of k.
  int least = kMany;
  int most = -kMany;
  // Nothing is accessed through a null pointer, so `c ? p : nullptr` is as good as p.
  int least_unless_null = kMany;
  Residue residue = Residue::none;

  bool operator==(const PointerTerm&) const = default;

  [[nodiscard]] bool is_bottom() const { return least > most; }
  [[nodiscard]] bool is_base() const { return least_unless_null == 1 && most == 1; }
  [[nodiscard]] bool may_be_added() const { return most > 0; }
  [[nodiscard]] bool may_be_subtracted() const { return least < 0; }
  // The most that the value can tell of the origin.
  [[nodiscard]] Residue bits() const {
    return may_be_added() || may_be_subtracted() ? Residue::any_bits : residue;
  }

  [[nodiscard]] PointerTerm joined(const PointerTerm& other) const {
    return {std::min(least, other.least), std::max(most, other.most),
            std::min(least_unless_null, other.least_unless_null), std::max(residue, other.residue)};
  }

  [[nodiscard]] PointerTerm plus(const PointerTerm& other) const {
    if (is_bottom() || other.is_bottom()) return {};
    return {lower_sum(least, other.least), -lower_sum(-most, -other.most),
            lower_sum(least_unless_null, other.least_unless_null),
            std::max(residue, other.residue)};
  }

  [[nodiscard]] PointerTerm negated() const { return {-most, -least, -most, residue}; }

 private:
  static int lower_sum(int a, int b) {
    return std::min(a, b) == -kMany ? -kMany : std::min(a + b, kMany);
  }
};

}  // namespace streamsan::cuda
