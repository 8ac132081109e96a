// The regularized incomplete gamma functions P(a, x) and Q(a, x) = 1 - P(a, x), after chapter 8 of
// NIST's Digital Library of Mathematical Functions.
#pragma once

#include "math/gamma_tables.h"
#include "math/unary.h"

namespace ext::math {

// log(z!) - log(sqrt(2 pi z) (z / e)^z), from the inverse of a z of 10 or more.
template <class T>
EXT_INLINE T stirlings_error(T inverse) {
  return inverse * polynomial_at(inverse * inverse, 1.0 / 156, -691.0 / 360360, 1.0 / 1188,
                                 -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12);
}

// s - log(1 + s), for |s| below 0.3, by the series of atanh.
template <class T>
EXT_INLINE T excess_over_log1p(T s) {
  const T r = s / (s + 2.0);
  const T series = polynomial_at(r * r, 2.0 / 23, 2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13,
                                 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3);
  return r * (s - r * r * series);
}

// x^a e^-x / a!, by Stirling's formula at a, or at a + 10 where a is too small for that.
template <class T>
EXT_INLINE T poisson_density(T a, T x) {
  const auto is_small = a < 10.0;
  const T b = select(is_small, a + 10.0, a);
  const T inverse = 1.0 / b;
  T shift = 1.0;
  EXT_UNROLL
  for (int k = 1; k < 10; ++k) {
    shift = shift * ((a + double(k)) * inverse);
  }
  const T s = (x - b) * inverse;
  const auto is_tiny = x < 1e-30;  // the ratio could vanish
  const T log_ratio =
      log(select(is_tiny, x * 0x1p128, x) * inverse) - select(is_tiny, T(88.722839111673), T(0.0));
  const T exponent =
      select((a >= 10.0) & (abs(s) < 0.3), -a * excess_over_log1p(s), fma(a, log_ratio, b - x));
  return exp(exponent - stirlings_error(inverse)) * select(is_small, shift, T(1.0)) *
         sqrt(inverse * 0.15915494309189535);
}

constexpr int kMostGammaTerms = 400;

// P over the density.
template <class T, class Mask>
EXT_INLINE T lower_series(T a, T x, T tolerance, Mask goes_on) {
  T term = 1.0;
  T sum = 1.0;
  for (int k = 1; k < kMostGammaTerms && any(goes_on); ++k) {
    term = select(goes_on, term * (x / (a + double(k))), T(0.0));
    sum = sum + term;
    goes_on = goes_on & (term > tolerance);
  }
  return sum;
}

// Q over the density. It is Legendre's continued fraction, as the sum of its convergents' steps.
template <class T, class Mask>
EXT_INLINE T upper_fraction(T a, T x, T tolerance, Mask goes_on) {
  const T gap = x - a;
  T ratio = 0.0;
  T term = 1.0;
  T sum = 1.0;
  for (int count = 1; count < kMostGammaTerms && any(goes_on); ++count) {
    const double k = count;
    const T factor = (k - a) * k;
    const T part = fma(factor, ratio, factor);
    ratio = part / ((gap + (2 * k - 1)) * (gap + (2 * k + 1)) - part);
    term = select(goes_on, term * ratio, T(0.0));
    sum = sum + term;
    goes_on = goes_on & (abs(term) > tolerance);
  }
  return sum * a / (gap + 1.0);
}

// Q for an a below 0.1 and an x below 1.1, where 1 - P would cancel.
template <class T>
EXT_APART T upper_of_small(T a, T x) {
  T power = 1.0;
  T sum = 0.0;
  for (int k = 1; k <= 20; ++k) {
    power = power * x * (-1.0 / k);
    sum = sum + power / (a + double(k));
  }
  // x^a / a! - 1
  const T growth = expm1(a * log(x));
  const T excess = fma(inverse_factorial_less_one(a), growth + 1.0, growth);
  return -excess - (excess + 1.0) * a * sum;
}

// The smaller of P and Q for an a above 100 and an x within 30% of it, by Temme's expansion.
template <class T>
EXT_APART T tail_of_large(T a, T x) {
  const T s = (x - a) / a;
  const T excess = excess_over_log1p(s);
  const T series = temmes_series(copysign(sqrt(excess * 2.0), s), 1.0 / a);
  const T correction = exp(-a * excess) * series / sqrt(a * 6.283185307179586);
  return fma(erfc(sqrt(a * excess)), T(0.5), select(s < 0.0, -correction, correction));
}

// P, or -Q where that is the one to compute, for a positive and finite a and x. A series ends with
// a term below `tolerance`.
template <class T>
EXT_APART T gamma_tail(T a, T x, T tolerance) {
  const T zero = 0.0;
  const T distance = select(a > 100.0, abs(x - a), a) - a * 0.3;
  const auto is_large = distance < zero;
  const auto is_left = x - a < 1.0;
  const T lower = lower_series(a, x, tolerance, is_left & (distance >= zero));
  const T upper = upper_fraction(a, x, tolerance, (x - a >= 1.0) & (distance >= zero));
  const T density = poisson_density(a, x);
  const T sign = select(is_left, T(1.0), T(-1.0));
  T tail = select(density > zero, density * select(is_left, lower, upper), zero) * sign;
  if (const auto is_small = is_left & (a < 0.1) & (tail > 0.5); any(is_small)) {
    tail = select(is_small, -abs(upper_of_small(a, x)), tail);
  }
  if (any(is_large)) {
    tail = select(is_large, abs(tail_of_large(a, x)) * select(x < a, T(1.0), T(-1.0)), tail);
  }
  return tail;
}

EXT_PRIMITIVE(GammaTail, gamma_tail);

}  // namespace ext::math
