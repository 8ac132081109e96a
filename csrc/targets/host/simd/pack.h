// One SIMD register of floating-point numbers, with the exact primitives that math/ is written
// over.
//
// The files in this folder are compiled once for each instruction set, whose name is EXT_ISA.
// They call no inline library function: the linker would keep one copy, from any of the sets.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "math/scalar.h"

#if defined(__AVX512F__)
#define EXT_PACK_BYTES 64
#define EXT_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define EXT_PACK_BYTES 32
#define EXT_INTRINSIC(name) _mm256_##name
#else
#define EXT_PACK_BYTES 16
#endif

// The C library's function on each lane.
#define EXT_LANEWISE(name, builtin)                                        \
  template <class T, class... Rest>                                        \
  EXT_INLINE Pack<T> name(Pack<T> x, Rest... rest) {                       \
    for (int i = 0; i < Pack<T>::kLanes; ++i) {                            \
      if constexpr (sizeof(T) == 4) {                                      \
        x.lanes[i] = __builtin_##builtin##f(x.lanes[i], rest.lanes[i]...); \
      } else {                                                             \
        x.lanes[i] = __builtin_##builtin(x.lanes[i], rest.lanes[i]...);    \
      }                                                                    \
    }                                                                      \
    return x;                                                              \
  }

// One function for float lanes and another for double lanes.
#define EXT_BY_WIDTH(name, for_float, for_double)               \
  template <class T, class... Rest>                             \
  EXT_INLINE Pack<T> name(Pack<T> x, Rest... rest) {            \
    if constexpr (sizeof(T) == 4) {                             \
      return Pack<T>::from(for_float(x.lanes, rest.lanes...));  \
    } else {                                                    \
      return Pack<T>::from(for_double(x.lanes, rest.lanes...)); \
    }                                                           \
  }

namespace ext::host::EXT_ISA {

template <class T>
struct PackTypes;
template <>
struct PackTypes<float> {
  using Lanes = float __attribute__((vector_size(EXT_PACK_BYTES)));
  using Bits = math::Int32 __attribute__((vector_size(EXT_PACK_BYTES)));
};
template <>
struct PackTypes<double> {
  using Lanes = double __attribute__((vector_size(EXT_PACK_BYTES)));
  using Bits = math::Int64 __attribute__((vector_size(EXT_PACK_BYTES)));
};

template <class T>
struct Pack {
  using Lanes = PackTypes<T>::Lanes;
  using Bits = PackTypes<T>::Bits;  // also what comparisons give: all ones where true
  static constexpr int kLanes = EXT_PACK_BYTES / sizeof(T);

  Lanes lanes;

  Pack() = default;
  // Subtracting zero, unlike adding it, keeps the sign of a zero.
  EXT_INLINE Pack(double number) : lanes(static_cast<T>(number) - Lanes{}) {}

  template <class Register>
  static EXT_INLINE Pack from(Register bits) {
    return __builtin_bit_cast(Pack, bits);
  }
  static EXT_INLINE Pack load(const T* memory) {
    Pack pack;
    __builtin_memcpy(&pack.lanes, memory, sizeof(Lanes));
    return pack;
  }
  EXT_INLINE void store(T* memory) const { __builtin_memcpy(memory, &lanes, sizeof(Lanes)); }
  EXT_INLINE Bits bits() const { return __builtin_bit_cast(Bits, lanes); }

  friend EXT_INLINE Pack operator-(Pack x) { return from(-x.lanes); }
  friend EXT_INLINE Pack operator+(Pack a, Pack b) { return from(a.lanes + b.lanes); }
  friend EXT_INLINE Pack operator-(Pack a, Pack b) { return from(a.lanes - b.lanes); }
  friend EXT_INLINE Pack operator*(Pack a, Pack b) { return from(a.lanes * b.lanes); }
  friend EXT_INLINE Pack operator/(Pack a, Pack b) { return from(a.lanes / b.lanes); }
  friend EXT_INLINE Bits operator<(Pack a, Pack b) { return a.lanes < b.lanes; }
  friend EXT_INLINE Bits operator>(Pack a, Pack b) { return a.lanes > b.lanes; }
  friend EXT_INLINE Bits operator<=(Pack a, Pack b) { return a.lanes <= b.lanes; }
  friend EXT_INLINE Bits operator>=(Pack a, Pack b) { return a.lanes >= b.lanes; }
  friend EXT_INLINE Bits operator==(Pack a, Pack b) { return a.lanes == b.lanes; }
  friend EXT_INLINE Bits operator!=(Pack a, Pack b) { return a.lanes != b.lanes; }
  friend EXT_INLINE Pack select(Bits condition, Pack if_true, Pack if_false) {
    return from(condition ? if_true.lanes : if_false.lanes);
  }
};

template <class T>
EXT_INLINE Pack<T> abs(Pack<T> x) {
  return Pack<T>::from(x.bits() & ~Pack<T>(-0.0).bits());
}

template <class T>
EXT_INLINE Pack<T> copysign(Pack<T> magnitude, Pack<T> sign) {
  return Pack<T>::from(abs(magnitude).bits() | (sign.bits() & Pack<T>(-0.0).bits()));
}

EXT_LANEWISE(fmod, fmod)

#ifdef __AVX2__

template <int kMode, class T>
EXT_INLINE Pack<T> round_to_integer(Pack<T> x) {
  constexpr int kQuietly = kMode | _MM_FROUND_NO_EXC;
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) {
    return Pack<T>::from(_mm512_roundscale_ps(x.lanes, kQuietly));
  } else {
    return Pack<T>::from(_mm512_roundscale_pd(x.lanes, kQuietly));
  }
#else
  if constexpr (sizeof(T) == 4) {
    return Pack<T>::from(_mm256_round_ps(x.lanes, kQuietly));
  } else {
    return Pack<T>::from(_mm256_round_pd(x.lanes, kQuietly));
  }
#endif
}

template <class T>
EXT_INLINE Pack<T> floor(Pack<T> x) {
  return round_to_integer<_MM_FROUND_TO_NEG_INF>(x);
}

template <class T>
EXT_INLINE Pack<T> trunc(Pack<T> x) {
  return round_to_integer<_MM_FROUND_TO_ZERO>(x);
}

EXT_BY_WIDTH(sqrt, EXT_INTRINSIC(sqrt_ps), EXT_INTRINSIC(sqrt_pd))
EXT_BY_WIDTH(fma, EXT_INTRINSIC(fmadd_ps), EXT_INTRINSIC(fmadd_pd))

// Whether every lane is at least `lowest` and below `limit`; false for NaN.
template <class T>
EXT_INLINE bool all_within(Pack<T> x, Pack<T> lowest, Pack<T> limit) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) {
    return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(x.lanes, lowest.lanes, _CMP_GE_OQ), x.lanes,
                                   limit.lanes, _CMP_LT_OQ) == 0xffff;
  } else {
    return _mm512_mask_cmp_pd_mask(_mm512_cmp_pd_mask(x.lanes, lowest.lanes, _CMP_GE_OQ), x.lanes,
                                   limit.lanes, _CMP_LT_OQ) == 0xff;
  }
#else
  return _mm256_movemask_epi8(math::from_bits<__m256i>((x >= lowest) & (x < limit))) == -1;
#endif
}

#else

EXT_LANEWISE(floor, floor)
EXT_LANEWISE(trunc, trunc)
EXT_LANEWISE(sqrt, sqrt)
EXT_LANEWISE(fma, fma)

#endif

}  // namespace ext::host::EXT_ISA
