// A few SIMD registers of floating-point numbers, with the exact primitives that math/ is written
// over. Several registers, because a series is one long chain of dependent steps, and the processor
// overlaps chains only if their instructions alternate.
//
// The files in this folder are compiled once for each instruction set, whose name is EXT_ISA.
// They call no inline library function: the linker would keep one copy, from any of the sets.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "math/scalar.h"

#if defined(__AVX512F__)
#define EXT_REGISTER_BYTES 64
#define EXT_PACK_REGISTERS 4
#define EXT_INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define EXT_REGISTER_BYTES 32
#define EXT_PACK_REGISTERS 2
#define EXT_INTRINSIC(name) _mm256_##name
#elif defined(__aarch64__)
#define EXT_REGISTER_BYTES 16
#define EXT_PACK_REGISTERS 4
#else
#define EXT_REGISTER_BYTES 16
#define EXT_PACK_REGISTERS 1
#endif

#if defined(__AVX2__) || defined(__aarch64__)
#define EXT_HAS_FMA
#endif

// Returns a `Result` whose register i is the expression.
#define EXT_EACH_REGISTER(Result, ...)                                   \
  Result result;                                                         \
  _Pragma("GCC unroll 4") for (int i = 0; i < EXT_PACK_REGISTERS; ++i) { \
    result.part[i] = reinterpret_cast<Result::Register>(__VA_ARGS__);    \
  }                                                                      \
  return result

#define EXT_PACK_OPERATOR(Result, Operand, symbol)                 \
  friend EXT_INLINE Result operator symbol(Operand a, Operand b) { \
    EXT_EACH_REGISTER(Result, a.part[i] symbol b.part[i]);         \
  }

// The C library's function on each lane.
#define EXT_LANEWISE(name, builtin)                  \
  template <class T, class... Rest>                  \
  EXT_INLINE Pack<T> name(Pack<T> x, Rest... rest) { \
    return each_lane(                                \
        [](auto... lane) {                           \
          if constexpr (sizeof(T) == 4) {            \
            return __builtin_##builtin##f(lane...);  \
          } else {                                   \
            return __builtin_##builtin(lane...);     \
          }                                          \
        },                                           \
        x, rest...);                                 \
  }

// One function for registers of floats and another for those of doubles.
#define EXT_BY_WIDTH(name, for_float, for_double)                         \
  template <class T, class... Rest>                                       \
  EXT_INLINE Pack<T> name(Pack<T> x, Rest... rest) {                      \
    if constexpr (sizeof(T) == 4) {                                       \
      EXT_EACH_REGISTER(Pack<T>, for_float(x.part[i], rest.part[i]...));  \
    } else {                                                              \
      EXT_EACH_REGISTER(Pack<T>, for_double(x.part[i], rest.part[i]...)); \
    }                                                                     \
  }

namespace ext::host::EXT_ISA {

template <class T>
struct Registers;
template <>
struct Registers<float> {
  using Numbers = float __attribute__((vector_size(EXT_REGISTER_BYTES)));
  using Integers = math::Int32 __attribute__((vector_size(EXT_REGISTER_BYTES)));
  using Unsigned = math::UInt32 __attribute__((vector_size(EXT_REGISTER_BYTES)));
};
template <>
struct Registers<double> {
  using Numbers = double __attribute__((vector_size(EXT_REGISTER_BYTES)));
  using Integers = math::Int64 __attribute__((vector_size(EXT_REGISTER_BYTES)));
  using Unsigned = math::UInt64 __attribute__((vector_size(EXT_REGISTER_BYTES)));
};

// Integers as wide as T. Comparisons give these too: all ones where they are true.
template <class T>
struct Bits {
  using Register = Registers<T>::Integers;
  Register part[EXT_PACK_REGISTERS];

  Bits() = default;
  EXT_INLINE Bits(int number) {
    for (Register& each : part) {
      each = Register{} + number;
    }
  }

  EXT_INLINE auto unsigned_part(int i) const {
    return reinterpret_cast<Registers<T>::Unsigned>(part[i]);
  }

  // Sums wrap around, which is only defined for unsigned lanes.
  friend EXT_INLINE Bits operator+(Bits a, Bits b) {
    EXT_EACH_REGISTER(Bits, a.unsigned_part(i) + b.unsigned_part(i));
  }
  friend EXT_INLINE Bits operator-(Bits a, Bits b) {
    EXT_EACH_REGISTER(Bits, a.unsigned_part(i) - b.unsigned_part(i));
  }
  EXT_PACK_OPERATOR(Bits, Bits, &)
  EXT_PACK_OPERATOR(Bits, Bits, |)
  EXT_PACK_OPERATOR(Bits, Bits, ^)
  EXT_PACK_OPERATOR(Bits, Bits, !=)
  friend EXT_INLINE Bits operator~(Bits x) { EXT_EACH_REGISTER(Bits, ~x.part[i]); }
  friend EXT_INLINE Bits operator<<(Bits x, int count) {
    EXT_EACH_REGISTER(Bits, x.part[i] << count);
  }
  friend EXT_INLINE Bits operator>>(Bits x, int count) {
    EXT_EACH_REGISTER(Bits, x.part[i] >> count);
  }
};

template <class T>
struct Pack {
  using Register = Registers<T>::Numbers;
  static constexpr int kRegisterLanes = EXT_REGISTER_BYTES / sizeof(T);
  static constexpr int kLanes = EXT_PACK_REGISTERS * kRegisterLanes;

  Register part[EXT_PACK_REGISTERS];

  Pack() = default;
  EXT_INLINE Pack(double number) {
    for (Register& each : part) {
      each = static_cast<T>(number) - Register{};  // unlike a sum, keeps the sign of a zero
    }
  }

  static EXT_INLINE Pack from(Bits<T> bits) { EXT_EACH_REGISTER(Pack, bits.part[i]); }
  EXT_INLINE Bits<T> bits() const { EXT_EACH_REGISTER(Bits<T>, part[i]); }

  static EXT_INLINE Pack load(const T* memory) {
    Pack pack;
#pragma GCC unroll 4
    for (int i = 0; i < EXT_PACK_REGISTERS; ++i) {
      __builtin_memcpy(&pack.part[i], memory + i * kRegisterLanes, sizeof(Register));
    }
    return pack;
  }
  EXT_INLINE void store(T* memory) const {
#pragma GCC unroll 4
    for (int i = 0; i < EXT_PACK_REGISTERS; ++i) {
      __builtin_memcpy(memory + i * kRegisterLanes, &part[i], sizeof(Register));
    }
  }

  EXT_PACK_OPERATOR(Pack, Pack, +)
  EXT_PACK_OPERATOR(Pack, Pack, -)
  EXT_PACK_OPERATOR(Pack, Pack, *)
  EXT_PACK_OPERATOR(Pack, Pack, /)
  EXT_PACK_OPERATOR(Bits<T>, Pack, <)
  EXT_PACK_OPERATOR(Bits<T>, Pack, >)
  EXT_PACK_OPERATOR(Bits<T>, Pack, <=)
  EXT_PACK_OPERATOR(Bits<T>, Pack, >=)
  EXT_PACK_OPERATOR(Bits<T>, Pack, ==)
  EXT_PACK_OPERATOR(Bits<T>, Pack, !=)
  friend EXT_INLINE Pack operator-(Pack x) { EXT_EACH_REGISTER(Pack, -x.part[i]); }
  friend EXT_INLINE Pack select(Bits<T> condition, Pack if_true, Pack if_false) {
    EXT_EACH_REGISTER(Pack, condition.part[i] ? if_true.part[i] : if_false.part[i]);
  }
};

template <class Function, class T, class... Rest>
EXT_INLINE Pack<T> each_lane(Function function, Pack<T> x, Rest... rest) {
  for (int i = 0; i < EXT_PACK_REGISTERS; ++i) {
    for (int lane = 0; lane < Pack<T>::kRegisterLanes; ++lane) {
      x.part[i][lane] = function(x.part[i][lane], rest.part[i][lane]...);
    }
  }
  return x;
}

template <class T>
EXT_INLINE bool any(Bits<T> condition) {
  auto lanes = condition.part[0];
  for (const auto& each : condition.part) {
    lanes |= each;
  }
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(lanes)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(lanes)) != 0;
#else
  const auto words = reinterpret_cast<Registers<double>::Integers>(lanes);
  return (words[0] | words[1]) != 0;
#endif
}

template <class T>
EXT_INLINE Pack<T> abs(Pack<T> x) {
  return Pack<T>::from(x.bits() & ~Pack<T>(-0.0).bits());
}

template <class T>
EXT_INLINE Pack<T> copysign(Pack<T> magnitude, Pack<T> sign) {
  return Pack<T>::from(abs(magnitude).bits() | (sign.bits() & Pack<T>(-0.0).bits()));
}

#if defined(__AVX2__)

#ifdef __AVX512F__
#define EXT_ROUND(suffix) _mm512_roundscale_##suffix
#else
#define EXT_ROUND(suffix) _mm256_round_##suffix
#endif

#define EXT_ROUNDING(name, mode)                                                      \
  template <class T>                                                                  \
  EXT_INLINE Pack<T> name(Pack<T> x) {                                                \
    if constexpr (sizeof(T) == 4) {                                                   \
      EXT_EACH_REGISTER(Pack<T>, EXT_ROUND(ps)(x.part[i], mode | _MM_FROUND_NO_EXC)); \
    } else {                                                                          \
      EXT_EACH_REGISTER(Pack<T>, EXT_ROUND(pd)(x.part[i], mode | _MM_FROUND_NO_EXC)); \
    }                                                                                 \
  }

EXT_ROUNDING(floor, _MM_FROUND_TO_NEG_INF)
EXT_ROUNDING(trunc, _MM_FROUND_TO_ZERO)
EXT_ROUNDING(ceil, _MM_FROUND_TO_POS_INF)
EXT_ROUNDING(rint, _MM_FROUND_TO_NEAREST_INT)
EXT_BY_WIDTH(sqrt, EXT_INTRINSIC(sqrt_ps), EXT_INTRINSIC(sqrt_pd))
EXT_BY_WIDTH(fma, EXT_INTRINSIC(fmadd_ps), EXT_INTRINSIC(fmadd_pd))
// A NaN in the second operand is the result.
EXT_BY_WIDTH(lesser, EXT_INTRINSIC(min_ps), EXT_INTRINSIC(min_pd))
EXT_BY_WIDTH(greater, EXT_INTRINSIC(max_ps), EXT_INTRINSIC(max_pd))

// Whether every lane is in [0, limit), taken as an unsigned integer.
template <class T>
EXT_INLINE bool all_below(Bits<T> x, Bits<T> limit) {
  // The sign bit is set in x if it is huge, and clear in the difference if it is too large.
  const Bits<T> outside = x | ~(x - limit);
  auto any = outside.part[0];
  for (const auto& each : outside.part) {
    any |= each;
  }
#ifdef __AVX512F__
  return (sizeof(T) == 4 ? _mm512_movepi32_mask(__m512i(any))
                         : _mm512_movepi64_mask(__m512i(any))) == 0;
#else
  return (sizeof(T) == 4 ? _mm256_movemask_ps(__m256(any)) : _mm256_movemask_pd(__m256d(any))) == 0;
#endif
}

#elif defined(__aarch64__)

EXT_BY_WIDTH(floor, vrndmq_f32, vrndmq_f64)
EXT_BY_WIDTH(trunc, vrndq_f32, vrndq_f64)
EXT_BY_WIDTH(ceil, vrndpq_f32, vrndpq_f64)
EXT_BY_WIDTH(rint, vrndnq_f32, vrndnq_f64)
EXT_BY_WIDTH(sqrt, vsqrtq_f32, vsqrtq_f64)
EXT_BY_WIDTH(add_product, vfmaq_f32, vfmaq_f64)
// A NaN in either operand is the result.
EXT_BY_WIDTH(lesser, vminq_f32, vminq_f64)
EXT_BY_WIDTH(greater, vmaxq_f32, vmaxq_f64)

template <class T>
EXT_INLINE Pack<T> fma(Pack<T> a, Pack<T> b, Pack<T> c) {
  return add_product(c, a, b);
}

template <class T>
EXT_INLINE bool all_below(Bits<T> x, Bits<T> limit) {
  auto any = x.unsigned_part(0) >= limit.unsigned_part(0);
  for (int i = 1; i < EXT_PACK_REGISTERS; ++i) {
    any |= x.unsigned_part(i) >= limit.unsigned_part(i);
  }
  return vmaxvq_u32(uint32x4_t(any)) == 0;
}

#endif

#ifdef EXT_HAS_FMA

EXT_LANEWISE(general_fmod, fmod)

// While the quotient is well within the mantissa, it rounds at most up to the next whole number,
// and what is left is exact either way.
template <class T>
EXT_INLINE Pack<T> fmod(Pack<T> a, Pack<T> b) {
  const Pack<T> dividend = abs(a);
  const Pack<T> divisor = abs(b);
  const Pack<T> quotient = trunc(dividend / divisor);
  const Pack<T> limit = sizeof(T) == 4 ? 0x1p22 : 0x1p51;
  if (!all_below(quotient.bits(), limit.bits()) ||
      !all_below(divisor.bits(), Pack<T>(__builtin_inf()).bits())) [[unlikely]] {
    return general_fmod(a, b);
  }
  const Pack<T> rest = fma(-quotient, divisor, dividend);
  return copysign(select(rest < 0, rest + divisor, rest), a);
}

#else

EXT_LANEWISE(fmod, fmod)
EXT_LANEWISE(floor, floor)
EXT_LANEWISE(trunc, trunc)
EXT_LANEWISE(ceil, ceil)
EXT_LANEWISE(rint, rint)
EXT_LANEWISE(sqrt, sqrt)
EXT_LANEWISE(fma, fma)

#endif

}  // namespace ext::host::EXT_ISA
