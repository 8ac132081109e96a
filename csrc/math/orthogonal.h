// Orthogonal polynomials, by their recurrences. A degree is a whole number, and not negative.
#pragma once

#include "math/unary.h"

namespace ext::math {

// A longer recurrence gives NaN.
constexpr double kMostDegrees = 0x1p24;

// From 1 at degree 0 and `first` at degree 1. next(k, before, value) is the one after degree k.
template <class T, class Next>
EXT_INLINE T recur(T degree, T first, Next next) {
  T before = 1.0;
  T value = select(degree > kMostDegrees, T(from_bits<Float32>(0x7fc00000U)), first);
  // Stopping at a NaN is tested only now and then, to keep it off the path from step to step.
  T end = degree;
  for (int count = 1; any(end > double(count)); ++count) {
    const double k = count;
    const T after = select(end > k, next(k, before, value), value);
    before = value;
    value = after;
    if (count % 32 == 0) {
      end = select(is_nan(value), T(0.0), end);
    }
  }
  return select(degree == 0.0, T(1.0), value);
}

// With x = cos(t), they are cos(n t), and sin((n + 1) t) / sin(t), and so on with half angles.
template <class T>
EXT_APART T chebyshev_by_angle(T x, T degree, T kind) {
  const T angle = acos(x);
  const T offset = select(kind == 0.0, T(0.0), select(kind == 1.0, T(1.0), T(0.5)));
  const T turned = (degree + offset) * angle;
  const auto is_sine = (kind == 1.0) | (kind == 3.0);
  const T divisor =
      select(kind == 1.0, (1.0 - x) * (1.0 + x), select(kind == 2.0, 1.0 + x, 1.0 - x) * 0.5);
  return select(is_sine, sin(turned), cos(turned)) / select(kind == 0.0, T(1.0), sqrt(divisor));
}

// The kinds T, U, V and W are numbered from 0.
struct Chebyshev {
  template <class T>
  static EXT_INLINE T apply(T x, T degree, T kind) {
    const T twice = x + x;
    const T first = select(
        kind == 0.0, x, select(kind == 1.0, twice, twice + select(kind == 2.0, T(-1.0), T(1.0))));
    const auto is_long = (degree > 32.0) & (abs(x) < 1.0);
    const T value = recur(select(is_long, T(0.0), degree), first,
                          [&](double, T before, T last) { return fma(twice, last, -before); });
    return any(is_long) ? select(is_long, chebyshev_by_angle(x, degree, kind), value) : value;
  }
};

// With a scale of 2 it is the physicists' H, and with 1 the probabilists' He.
struct Hermite {
  template <class T>
  static EXT_INLINE T apply(T x, T degree, T scale) {
    const T first = x * scale;
    return recur(degree, first, [&](double k, T before, T last) {
      return fma(first, last, -(scale * k * before));
    });
  }
};

struct Laguerre {
  template <class T>
  static EXT_INLINE T apply(T x, T degree) {
    const T first = 1.0 - x;
    return recur(degree, first, [&](double k, T before, T last) {
      return fma(first + 2 * k, last, before * -k) / (k + 1);
    });
  }
};

struct Legendre {
  template <class T>
  static EXT_INLINE T apply(T x, T degree) {
    return recur(degree, x, [&](double k, T before, T last) {
      return fma(x * (2 * k + 1), last, before * -k) / (k + 1);
    });
  }
};

}  // namespace ext::math
