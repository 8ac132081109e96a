// Hurwitz's zeta function: the sum of (q + k)^-x over k from 0 on.
#pragma once

#include "math/scalar.h"

namespace ext::math {

// For q above 0. Nine terms, and the Euler-Maclaurin formula for the rest, all relative to the
// first.
template <class T>
EXT_APART T zeta_of_positive(T x, T q) {
  // Bernoulli's B(2k) / (2k)!
  constexpr double kFactors[] = {1.0 / 12,
                                 -1.0 / 720,
                                 1.0 / 30240,
                                 -1.0 / 1209600,
                                 1.0 / 47900160,
                                 -691 / 1307674368e3,
                                 1 / 747242496e2,
                                 -3617 / 1067062284288e4,
                                 43867 / 5109094217170944e3,
                                 -174611 / 8028576626982912e5};
  const T inverse = 1.0 / q;
  T sum = 1.0;
  T term = 1.0;
  for (int k = 1; k <= 9; ++k) {
    term = exp(-x * log(fma(T(k), inverse, T(1.0))));
    sum = sum + term;
  }
  const T last = q + 9.0;
  const T step = 1.0 / last;
  T rest = term * (last / (x - 1.0) - 0.5);
  T slope = term * x * step;
  EXT_UNROLL
  for (int k = 0; k < 10; ++k) {
    rest = fma(slope, T(kFactors[k]), rest);
    slope = slope * ((x + (2.0 * k + 1)) * step) * ((x + (2.0 * k + 2)) * step);
  }
  // In two halves, since the first term can vanish where the sum does not.
  const T root = pow(q, x * -0.5);
  return select(term > 0.0, sum + rest, sum) * root * root;
}

// For x above 1. Where q is not above 0, it is no whole number, and x is one.
struct Zeta {
  template <class T>
  static EXT_INLINE T apply(T x, T q) {
    const auto is_left = q < 0.0;
    const T right = zeta_of_positive(x, select(is_left, q - floor(q), q));
    if (!any(is_left)) {
      return right;
    }
    // The negative bases, mirrored, are the start of another such sum.
    const T sign = select(floor(x * 0.5) * 2.0 == x, T(1.0), T(-1.0));
    const T both = right + sign * zeta_of_positive(x, ceil(q) - q);
    return select(is_left, both - sign * zeta_of_positive(x, 1.0 - q), right);
  }
};

}  // namespace ext::math
