// The rarer primitives, from the SLEEF inside PyTorch or else from the C library.
#pragma once

#include <cmath>

#include "targets/host/simd/elementary.h"

#ifdef __AVX2__
#include <sleef.h>
#endif

// `accuracy` is SLEEF's error bound, in tenths of a unit in the last place.
#if defined(__AVX512F__)
#define EXT_LIBRARY(name, function, accuracy)                   \
  EXT_BY_WIDTH(name, Sleef_##function##f16_##accuracy##avx512f, \
               Sleef_##function##d8_##accuracy##avx512f)
#elif defined(__AVX2__)
#define EXT_LIBRARY(name, function, accuracy) \
  EXT_BY_WIDTH(name, Sleef_##function##f8_##accuracy##avx2, Sleef_##function##d4_##accuracy##avx2)
#else
#define EXT_LIBRARY(name, function, accuracy) EXT_LANEWISE(name, function)
#endif

namespace ext::host::EXT_ISA {

EXT_LIBRARY(general_pow, pow, u10)
EXT_LIBRARY(exp2, exp2, u10)
EXT_LIBRARY(general_expm1, expm1, u10)
EXT_LIBRARY(log2, log2, u10)
EXT_LIBRARY(log10, log10, u10)
EXT_LIBRARY(general_asin, asin, u10)
EXT_LIBRARY(acos, acos, u10)
EXT_LIBRARY(atan, atan, u10)
EXT_LIBRARY(atan2, atan2, u10)
EXT_LIBRARY(atanh, atanh, u10)
EXT_LIBRARY(hypot, hypot, u05)
EXT_LIBRARY(general_erf, erf, u10)
EXT_LIBRARY(erfc, erfc, u15)

EXT_INLINE Pack<double> pow(Pack<double> base, Pack<double> exponent) {
  return general_pow(base, exponent);
}

// A positive float's power needs no special cases, and double has precision to spare for it.
EXT_INLINE Pack<float> pow(Pack<float> base, Pack<float> exponent) {
#ifdef EXT_HAS_FMA
  constexpr int kLanes = Pack<float>::kLanes;
  alignas(64) float narrow[2][kLanes];
  alignas(64) double wide[2][kLanes];
  base.store(narrow[0]);
  exponent.store(narrow[1]);
  for (int i = 0; i < kLanes; ++i) {
    wide[0][i] = narrow[0][i];
    wide[1][i] = narrow[1][i];
  }
  for (int i = 0; i < kLanes; i += Pack<double>::kLanes) {
    exp(scaled_log(Pack<double>::load(wide[0] + i), Pack<double>(0)) *
        Pack<double>::load(wide[1] + i))
        .store(wide[0] + i);
  }
  for (int i = 0; i < kLanes; ++i) {
    narrow[0][i] = static_cast<float>(wide[0][i]);
  }
  const auto power = Pack<float>::load(narrow[0]);
  const Pack<float> infinity = __builtin_inf();
  const auto is_ordinary = (base > 0) & (base < infinity) & (abs(exponent) < infinity);
  if (all_below(~is_ordinary, Bits<float>(1))) {
    return power;
  }
  return select(is_ordinary, power, general_pow(base, exponent));
#else
  return general_pow(base, exponent);
#endif
}

EXT_INLINE Pack<double> expm1(Pack<double> x) { return general_expm1(x); }

EXT_INLINE Pack<double> erf(Pack<double> x) { return general_erf(x); }

EXT_INLINE Pack<double> asin(Pack<double> x) { return general_asin(x); }

// A minimax fit of (asin(x) / x - 1) / x^2 up to 1/2. Above, it is pi/2 - 2 asin(sqrt((1 - x) /
// 2)).
EXT_INLINE Pack<float> asin(Pack<float> x) {
#ifdef EXT_HAS_FMA
  constexpr double kFit[] = {0.0375656001, 0.0144023364, 0.0318176784,
                             0.044515714,  0.0750051066, 0.166666597};
  const Pack<float> size = abs(x);
  const auto is_near = size <= 0.5;
  const Pack<float> square = select(is_near, size * size, (1 - size) * 0.5);
  const Pack<float> root = select(is_near, size, sqrt(square));
  const Pack<float> excess = horner(kFit, square) * square * root;
  using P = Precision<float>;
  const Pack<float> far = fma(root, Pack<float>(-2), Pack<float>(P::kHalfPi[0])) +
                          fma(excess, Pack<float>(-2), Pack<float>(P::kHalfPi[1]));
  return copysign(select(is_near, root + excess, far), x);
#else
  return general_asin(x);
#endif
}

// Two minimax fits: of erf(x) / x - 1 in x^2 below 1, and of log erfc(x) in x - 1 up to 4, from
// where erf rounds to 1.
EXT_INLINE Pack<float> erf(Pack<float> x) {
#ifdef EXT_HAS_FMA
  constexpr double kNear[] = {7.85382217e-05, -0.000801018265, 0.00518832635, -0.026853811,
                              0.112835854,    -0.37612626,     0.128379166};
  constexpr double kFar[] = {0.000185575322, -0.00182616874, 0.00989090092, -0.041500695,
                             -0.84311831,    -2.6389668,     -1.84960556};
  const Pack<float> size = lesser(Pack<float>(4), abs(x));
  const Pack<float> far = 1 - exp(horner(kFar, size - 1));
  return copysign(select(size < 1, fma(horner(kNear, size * size), size, size), far), x);
#else
  return general_erf(x);
#endif
}

// SLEEF's versions of these overflow before the result does.
EXT_LIBRARY(moderate_sinh, sinh, u10)
EXT_LIBRARY(moderate_cosh, cosh, u10)

// e^|x| / 2, which is all of sinh and cosh from 40 on.
template <class T>
EXT_INLINE Pack<T> half_exp(Pack<T> x) {
  const Pack<T> root = exp(abs(x) * 0.5);
  return root * 0.5 * root;
}

template <class T>
EXT_INLINE Pack<T> sinh(Pack<T> x) {
  return select(abs(x) > 40, copysign(half_exp(x), x), moderate_sinh(x));
}

template <class T>
EXT_INLINE Pack<T> cosh(Pack<T> x) {
  return select(abs(x) > 40, half_exp(x), moderate_cosh(x));
}

// The plain lgamma writes the sign to a global.
template <class T>
EXT_INLINE Pack<T> lgamma(Pack<T> x) {
  return each_lane(
      [](double lane) {
        int sign = 0;
        return static_cast<T>(::lgamma_r(lane, &sign));
      },
      x);
}

}  // namespace ext::host::EXT_ISA
