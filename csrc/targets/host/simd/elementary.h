// exp, expm1, log, log1p, sin, cos, tan and tanh on packs.
//
// They are inline range reductions and series, which spares a call for each register.
// No lane's result depends on its neighbours, since fusion changes who those are.
#pragma once

#include "targets/host/simd/pack.h"

namespace ext::host::EXT_ISA {

#ifdef EXT_HAS_FMA

template <class T>
struct Precision;

// Constants are split into parts that sum to the real number. A series ends where its next term
// is under a tenth of a unit in the last place.
template <>
struct Precision<float> {
  static constexpr int kFractionBits = 23;
  static constexpr int kExponentBias = 127;
  static constexpr double kSmallestNormal = 0x1p-126;
  static constexpr double kLn2[] = {0x1.62e43p-1, -0x1.05c61p-29};
  static constexpr double kHalfPi[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
  static constexpr double kExpLimit = 105;  // beyond it, exp is 0 or infinite
  static constexpr double kTrigLimit = 1e5;
  static constexpr int kExpTerms = 6;
  static constexpr int kTrigTerms = 4;
};

template <>
struct Precision<double> {
  static constexpr int kFractionBits = 52;
  static constexpr int kExponentBias = 1023;
  static constexpr double kSmallestNormal = 0x1p-1022;
  static constexpr double kLn2[] = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                       -0x1.f1976b7ed8fbcp-110};
  static constexpr double kExpLimit = 750;
  static constexpr double kTrigLimit = 1e9;
  static constexpr int kExpTerms = 12;
  static constexpr int kTrigTerms = 8;
};

consteval double inverse_factorial(int n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }

// The sum of x^k / (kFirst + kStep * k)! over kTerms terms.
template <int kTerms, int kFirst, int kStep, class T>
EXT_INLINE Pack<T> factorial_series(Pack<T> x) {
  const Pack<T> coefficient = inverse_factorial(kFirst);
  if constexpr (kTerms == 1) {
    return coefficient;
  } else {
    return fma(factorial_series<kTerms - 1, kFirst + kStep, kStep>(x), x, coefficient);
  }
}

// The sum of 2 x^k / (kFirst + 2k) over kTerms terms.
template <int kTerms, int kFirst, class T>
EXT_INLINE Pack<T> odd_reciprocal_series(Pack<T> x) {
  const Pack<T> coefficient = 2.0 / kFirst;
  if constexpr (kTerms == 1) {
    return coefficient;
  } else {
    return fma(odd_reciprocal_series<kTerms - 1, kFirst + 2>(x), x, coefficient);
  }
}

// The highest power's coefficient comes first.
template <int kCount, class T>
EXT_INLINE Pack<T> horner(const double (&coefficients)[kCount], Pack<T> x) {
  Pack<T> sum = coefficients[0];
#pragma GCC unroll 16
  for (int i = 1; i < kCount; ++i) {
    sum = fma(sum, x, Pack<T>(coefficients[i]));
  }
  return sum;
}

// A whole number both as a floating-point number and as an integer.
template <class T>
struct Whole {
  // Adding this leaves no bit for a fraction, and the integer in the low bits.
  static constexpr double kShift = 1.5 * (1LL << Precision<T>::kFractionBits);

  Pack<T> number;
  Bits<T> integer;

  static EXT_INLINE Whole nearest(Pack<T> x, double factor) {
    const Pack<T> shifted = fma(x, Pack<T>(factor), Pack<T>(kShift));
    return {shifted - kShift, shifted.bits() - Pack<T>(kShift).bits()};
  }
  static EXT_INLINE Pack<T> to_number(Bits<T> integer) {
    if constexpr (sizeof(T) == 4) {
      EXT_EACH_REGISTER(Pack<T>,
                        __builtin_convertvector(integer.part[i], typename Pack<T>::Register));
    } else {
      // AVX2 cannot convert 64-bit integers.
      return Pack<T>::from(integer + Pack<T>(kShift).bits()) - kShift;
    }
  }
};

template <class T>
EXT_INLINE Pack<T> power_of_two(Bits<T> exponent) {
  return Pack<T>::from((exponent + Precision<T>::kExponentBias) << Precision<T>::kFractionBits);
}

// e^r - 1, where x = n ln 2 + r.
template <class T>
EXT_INLINE Pack<T> reduced_expm1(Pack<T> x, Pack<T> n) {
  using P = Precision<T>;
  const Pack<T> r = fma(n, Pack<T>(-P::kLn2[1]), fma(n, Pack<T>(-P::kLn2[0]), x));
  return fma(factorial_series<P::kExpTerms, 2, 1>(r), r * r, r);
}

#ifdef __AVX512F__
EXT_BY_WIDTH(times_power_of_two, _mm512_scalef_ps, _mm512_scalef_pd)
#endif

constexpr double kLog2E = 1.4426950408889634;

template <class T>
EXT_INLINE Pack<T> exp(Pack<T> x) {
  const Pack<T> limit = Precision<T>::kExpLimit;
  // A product that underflows takes the processor a hundred cycles, and masks are full of them.
  const auto vanishes = x < -limit;
  x = select(vanishes, Pack<T>(0), lesser(limit, x));
  const auto n = Whole<T>::nearest(x, kLog2E);
  const Pack<T> significand = select(vanishes, Pack<T>(0), reduced_expm1(x, n.number) + 1);
#ifdef __AVX512F__
  return times_power_of_two(significand, n.number);
#else
  // In two steps, so that each factor is a normal number even where the result is not.
  const auto half = n.integer >> 1;
  return significand * power_of_two<T>(half) * power_of_two<T>(n.integer - half);
#endif
}

// Below it, expm1 and log1p round to their argument.
constexpr double kTiny = 0x1p-54;

// In double this would be off by two units in the last place.
EXT_INLINE Pack<float> expm1(Pack<float> x) {
  using T = float;
  const Pack<T> y = greater(Pack<T>(-40), lesser(Pack<T>(89), x));
  const auto n = Whole<T>::nearest(y, kLog2E);
  // Halved, since the whole power may overflow before the result does.
  const Pack<T> scale = power_of_two<T>(n.integer - 1);
  return select(abs(x) < kTiny, x, fma(reduced_expm1(y, n.number), scale, scale - 0.5) * 2);
}

template <class T>
EXT_INLINE Pack<T> tanh(Pack<T> x) {
  // From here on the quotient rounds to 1.
  const Pack<T> y = lesser(Pack<T>(40), abs(x) * 2);
  const auto n = Whole<T>::nearest(y, kLog2E);
  const Pack<T> scale = power_of_two<T>(n.integer);
  const Pack<T> expm1 = fma(reduced_expm1(y, n.number), scale, scale - 1);
  return copysign(expm1 / (expm1 + 2), x);
}

// log(1 + f) - f + addend. It is 2 atanh(s), and 2s = f - sf, which keeps the leading term exact.
EXT_INLINE Pack<double> log1p_excess(Pack<double> f, Pack<double> addend) {
  const Pack<double> s = f / (f + 2);
  const Pack<double> z = s * s;
  return fma(s, fma(odd_reciprocal_series<10, 3>(z), z, -f), addend);
}

// For float a polynomial is quicker than the division: a minimax fit of (log(1 + f) - f) / f^2.
EXT_INLINE Pack<float> log1p_excess(Pack<float> f, Pack<float> addend) {
  constexpr double kFit[] = {-0.0762210861, 0.129046902,  -0.132429764, 0.141817793, -0.166090772,
                             0.200019762,   -0.250015825, 0.333333254,  -0.499999881};
  return fma(horner(kFit, f), f * f, addend);
}

// log(x / 2^scale) plus any small terms, for x positive, normal and finite.
template <class T>
EXT_INLINE Pack<T> scaled_log(Pack<T> x, Pack<T> scale, auto... small) {
  using P = Precision<T>;
  // x = (1 + f) 2^exponent, with 1 + f between the square roots of 1/2 and 2.
  const auto exponent = (x.bits() - Pack<T>(0.7071067811865476).bits()) >> P::kFractionBits;
  const Pack<T> f = Pack<T>::from(x.bits() - (exponent << P::kFractionBits)) - 1;
  const Pack<T> k = Whole<T>::to_number(exponent) - scale;
  const Pack<T> correction = log1p_excess(f, ((k * P::kLn2[1]) + ... + small));
  return fma(k, Pack<T>(P::kLn2[0]), f + correction);
}

template <class T>
EXT_INLINE Pack<T> log(Pack<T> x) {
  const Pack<T> zero = 0;
  const Pack<T> infinity = __builtin_inf();
  const Pack<T> smallest_normal = Precision<T>::kSmallestNormal;
  if (all_below(x.bits() - smallest_normal.bits(), infinity.bits() - smallest_normal.bits()))
      [[likely]] {
    return scaled_log(x, zero);
  }
  const auto is_subnormal = x < smallest_normal;
  const Pack<T> finite =
      scaled_log(select(is_subnormal, x * 0x1p60, x), select(is_subnormal, Pack<T>(60), zero));
  const Pack<T> positive = select(x == infinity, infinity, finite);
  return select(x > zero, positive, select(x == zero, -infinity, Pack<T>(__builtin_nan(""))));
}

// `lost` makes up for the rounding of 1 + x.
template <class T>
EXT_INLINE Pack<T> log1p(Pack<T> x) {
  const Pack<T> sum = x + 1;
  const Pack<T> infinity = __builtin_inf();
  const Pack<T> lost = select(sum < 0x1p60, x - (sum - 1), Pack<T>(0)) / sum;
  const Pack<T> edge = select(sum == 0, -infinity, select(sum < 0, Pack<T>(__builtin_nan("")), x));
  return select((sum > 0) & (sum < infinity) & (abs(x) >= kTiny), scaled_log(sum, Pack<T>(0), lost),
                edge);
}

EXT_LANEWISE(library_sin, sin)
EXT_LANEWISE(library_cos, cos)

// sin(x + kQuarterTurns pi/2)
template <int kQuarterTurns, class T>
EXT_INLINE Pack<T> shifted_sin(Pack<T> x) {
  using P = Precision<T>;
  const auto n = Whole<T>::nearest(x, 0.6366197723675814);
  Pack<T> r = x;
  for (const double part : P::kHalfPi) {
    r = fma(n.number, Pack<T>(-part), r);
  }
  const Pack<T> z = -(r * r);
  const Pack<T> sine = fma(factorial_series<P::kTrigTerms, 3, 2>(z) * z, r, r);
  const Pack<T> cosine = factorial_series<P::kTrigTerms + 2, 0, 2>(z);
  const auto quadrant = n.integer + kQuarterTurns;
  const Pack<T> magnitude = select((quadrant & 1) != 0, cosine, sine);
  Pack<T> result =
      Pack<T>::from(magnitude.bits() ^ ((quadrant & 2) << static_cast<int>(8 * sizeof(T) - 2)));
  if constexpr (kQuarterTurns == 0) {
    result = select(x == 0, x, result);
  }
  if (!all_below(abs(x).bits(), Pack<T>(P::kTrigLimit).bits())) [[unlikely]] {
    return select(abs(x) < P::kTrigLimit, result,
                  kQuarterTurns == 0 ? library_sin(x) : library_cos(x));
  }
  return result;
}

template <class T>
EXT_INLINE Pack<T> sin(Pack<T> x) {
  return shifted_sin<0>(x);
}

template <class T>
EXT_INLINE Pack<T> cos(Pack<T> x) {
  return shifted_sin<1>(x);
}

template <class T>
EXT_INLINE Pack<T> tan(Pack<T> x) {
  return sin(x) / cos(x);
}

#else

// The reductions above are exact only with a fused multiply-add.
EXT_LANEWISE(exp, exp)
EXT_LANEWISE(expm1, expm1)
EXT_LANEWISE(log, log)
EXT_LANEWISE(log1p, log1p)
EXT_LANEWISE(sin, sin)
EXT_LANEWISE(cos, cos)
EXT_LANEWISE(tanh, tanh)
EXT_LANEWISE(tan, tan)

#endif

}  // namespace ext::host::EXT_ISA
