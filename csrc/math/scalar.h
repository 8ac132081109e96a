// The types that formulas are written over. The host compiler and NVRTC read the same text, so
// the headers in this folder include only each other.
//
// A formula's T is a number or, on the host, a SIMD pack of floating-point numbers. Hence
// `select`, `&` and `|` in place of branches. Each target supplies the floating-point primitives,
// under their names in the C library.
#pragma once

#ifdef __CUDACC_RTC__
#define EXT_INLINE __device__ __forceinline__
#define EXT_UNROLL _Pragma("unroll")
#define EXT_APART __device__ __noinline__
#else
#define EXT_INLINE __attribute__((always_inline)) inline
#define EXT_UNROLL _Pragma("GCC unroll 16")
// For a long function. The linker must not take one instruction set's copy for another's.
#define EXT_APART [[gnu::noinline, maybe_unused]] static
#endif

namespace ext::math {

using UInt8 = unsigned char;
using UInt16 = unsigned short;
using UInt32 = unsigned int;
using UInt64 = unsigned long long;
using Int8 = signed char;
using Int16 = short;
using Int32 = int;
using Int64 = long long;
using Float32 = float;
using Float64 = double;

// The half types are only stored and converted; arithmetic is done in Float32.
enum class Float16 : UInt16 {};
enum class BFloat16 : UInt16 {};

#ifndef __CUDACC_RTC__
// The primitives that the host also needs on single numbers.
EXT_INLINE Float64 exp(Float64 x) { return __builtin_exp(x); }
EXT_INLINE Float64 log1p(Float64 x) { return __builtin_log1p(x); }
EXT_INLINE Float64 log(Float64 x) { return __builtin_log(x); }
EXT_INLINE Float64 sqrt(Float64 x) { return __builtin_sqrt(x); }
EXT_INLINE Float64 floor(Float64 x) { return __builtin_floor(x); }
#endif

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T>
concept Integer = requires(T x) { x % x; };

template <class T>
concept Unsigned = Integer<T> && (T(-1) > T(0));

template <class T>
struct WrappingType {
  using Type = T;
};
template <Integer T>
struct WrappingType<T> {
  using Type = decltype(T() + 0U);
};
template <>
struct WrappingType<Int64> {
  using Type = UInt64;
};

// Signed overflow is undefined in C++ and wraps in PyTorch, so integers compute as unsigned.
template <class T>
EXT_INLINE auto wrapping(T x) {
  return static_cast<typename WrappingType<T>::Type>(x);
}

template <class To, class From>
EXT_INLINE To from_bits(From x) {
  return __builtin_bit_cast(To, x);
}

template <class T>
EXT_INLINE T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// Of a pack, whether it holds in any lane.
EXT_INLINE bool any(bool condition) { return condition; }

template <class T>
EXT_INLINE auto is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

// The largest value of T, which is infinity where T has one.
template <class T>
EXT_INLINE T highest() {
  if constexpr (Unsigned<T>) {
    return T(-1);
  } else if constexpr (Integer<T>) {
    return T(~0ULL >> (65 - 8 * sizeof(T)));
  } else {
    return T(from_bits<Float32>(0x7f800000U));
  }
}

template <class T>
EXT_INLINE T lowest() {
  if constexpr (Integer<T>) {
    return T(~highest<T>());
  } else {
    return -highest<T>();
  }
}

}  // namespace ext::math
