#pragma once

#include <algorithm>
#include <cstdint>

#include "ptx/pointer_term.h"

namespace streamsan::cuda {

// Tells the base of one address from its offsets, given the terms of all origins in it.
// `is_pointer` says that the PTX declares an origin to be one. Any other may be either.
class AddressTerms {
 public:
  enum class Role : std::uint8_t { offset, unclear, one_of_bases, base };

  // The term of all declared pointers and variables, taken as one origin.
  void set_pointers(const PointerTerm& term) { has_pointer_base_ = term.is_base(); }

  void set_loaded(const PointerTerm& term) {
    loaded_ = term;
    wide_ += static_cast<int>(term.bits() == Residue::any_bits);
  }

  void add(const PointerTerm& term, bool is_pointer) {
    added_ += static_cast<int>(term.may_be_added());
    wide_ += static_cast<int>(term.bits() == Residue::any_bits);
    pointer_bases_ += static_cast<int>(is_pointer && term.is_base() && !may_cancel(term));
    added_pointers_ += static_cast<int>(is_pointer && term.may_be_added() && !may_cancel(term));
    has_base_ |= term.is_base();
    has_subtracted_ |= term.may_be_subtracted();
    has_cancellable_ |= is_pointer && may_cancel(term);
  }

  [[nodiscard]] Role role_of(const PointerTerm& term, bool is_pointer) const {
    if (term.bits() == Residue::none) return Role::offset;
    if (has_sole_pointer())
      return is_pointer && term.is_base() && !may_cancel(term) ? Role::base : Role::offset;
    if (is_ambiguous()) return Role::unclear;
    if (has_pointer_base_ && !(is_pointer && term.may_be_added())) return Role::offset;
    if (!term.may_be_added() || (may_cancel(term) && wide_ > 1)) return Role::unclear;
    return term.is_base() ? Role::base : Role::one_of_bases;
  }

  // Where pointers are declared, an undeclared parameter beside a loaded value is the offset.
  [[nodiscard]] bool may_have_loaded_base(bool pointers_are_declared) const {
    if (loaded_.bits() == Residue::none || has_sole_pointer()) return false;
    if (is_ambiguous()) return true;
    if (has_pointer_base_) return false;
    return !has_base_ || (pointers_are_declared && loaded_.may_be_added());
  }

 private:
  using Residue = PointerTerm::Residue;

  // As a does in `a + (b - a) / 4 * 4`, and in `b + (a - a / 12 * 12)`.
  static bool may_cancel(const PointerTerm& term) {
    return term.may_be_added() && term.residue == Residue::any_bits;
  }

  // Two pointers make no address, so whichever others are added must cancel.
  [[nodiscard]] bool has_sole_pointer() const {
    return pointer_bases_ == 1 && added_pointers_ == 1 && !has_subtracted_;
  }

  // `out + (end - begin)` is also `end + (out - begin)`.
  [[nodiscard]] bool is_ambiguous() const {
    return (has_subtracted_ && added_ + static_cast<int>(loaded_.may_be_added()) > 1) ||
           (has_cancellable_ && wide_ > 1) || pointer_bases_ > 1;
  }

  PointerTerm loaded_ = PointerTerm::absent();
  int added_ = 0;
  int wide_ = 0;
  int pointer_bases_ = 0;
  int added_pointers_ = 0;
  bool has_pointer_base_ = false;
  bool has_base_ = false;
  bool has_subtracted_ = false;
  bool has_cancellable_ = false;
};

}  // namespace streamsan::cuda
