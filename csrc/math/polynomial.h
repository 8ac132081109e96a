// Horner's rule.
#pragma once

#include "math/scalar.h"

namespace ext::math {

// The highest power's coefficient comes first.
template <class T, class First, class... Rest>
EXT_INLINE T polynomial_at(T x, First first, Rest... rest) {
  T sum = first;
  ((sum = sum * x + rest), ...);
  return sum;
}

}  // namespace ext::math
