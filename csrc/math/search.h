// Bisection of a sorted row, in which NaN comes last.
#pragma once

#include "math/scalar.h"

namespace ext::math {

// Whether `x` belongs after an element: before its equals, or with kRight after them.
template <bool kRight, class T>
EXT_INLINE bool belongs_after(T element, T x) {
  return kRight ? !(element > x) : !(element >= x);
}

// The part of a row that is left to search. It probes where CPU does, so the two agree even on a
// row that is not sorted.
template <class Position>
struct Bisection {
  Position first;
  Position count;

  EXT_INLINE Position middle() const { return first + count / 2; }
  // Does nothing once no element is left.
  EXT_INLINE void halve(bool is_after_middle) {
    const Position skipped = (count / 2 + 1) & -Position(is_after_middle & (count > 0));
    first += skipped;
    count = (count - Position(skipped > 0)) / 2;
  }
};

}  // namespace ext::math
