#include "analysis/races/certainty.h"

namespace streamsan {
namespace {

bool surely_touches(const Access& guess, const Access& other) {
  return guess.extent == Extent::guessed && other.extent == Extent::exact &&
         other.footprint.covers(guess.footprint);
}

// An access of unknown direction may be a read, or as atomic as the other.
bool surely_conflict(Mode a, Mode b) {
  if (a == Mode::write || b == Mode::write) return true;
  return a != b && a != Mode::unknown && b != Mode::unknown;
}

}  // namespace

bool is_certain(const Access& a, const Access& b, Overlap overlap) {
  if (!surely_conflict(a.mode, b.mode)) return false;
  if (a.extent == Extent::exact && b.extent == Extent::exact) return overlap == Overlap::yes;
  return surely_touches(a, b) || surely_touches(b, a);
}

}  // namespace streamsan
