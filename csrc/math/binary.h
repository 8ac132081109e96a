// Operations on two values of one type.
#pragma once

#include "math/unary.h"

#define EXT_BINARY_OPS(OP)             \
  OP(Add, 2, Numbers, Same, 1)         \
  OP(Sub, 2, Numbers, Same, 1)         \
  OP(Mul, 2, Numbers, Same, 1)         \
  OP(Div, 2, Numbers, Same, 6)         \
  OP(Fmod, 2, Numbers, Same, 50)       \
  OP(Pow, 2, Numbers, Same, 50)        \
  OP(Minimum, 2, Numbers, Same, 1)     \
  OP(Maximum, 2, Numbers, Same, 1)     \
  OP(Copysign, 2, Floats, Same, 1)     \
  OP(BitwiseAnd, 2, Integers, Same, 1) \
  OP(BitwiseOr, 2, Integers, Same, 1)  \
  OP(BitwiseXor, 2, Integers, Same, 1) \
  OP(Atan2, 2, Floats, Same, 40)       \
  OP(Hypot, 2, Floats, Same, 25)       \
  OP(LeftShift, 2, Integers, Same, 1)  \
  OP(RightShift, 2, Integers, Same, 1) \
  OP(Gcd, 2, Integers, Same, 200)      \
  OP(Eq, 2, Numbers, Truth, 1)         \
  OP(Ne, 2, Numbers, Truth, 1)         \
  OP(Lt, 2, Numbers, Truth, 1)         \
  OP(Le, 2, Numbers, Truth, 1)

#define EXT_ARITHMETIC(Name, symbol)            \
  struct Name {                                 \
    template <class T>                          \
    static EXT_INLINE T apply(T a, T b) {       \
      return T(wrapping(a) symbol wrapping(b)); \
    }                                           \
  }

#define EXT_COMPARISON(Name, symbol)          \
  struct Name {                               \
    template <class T>                        \
    static EXT_INLINE UInt8 apply(T a, T b) { \
      return a symbol b;                      \
    }                                         \
  }

namespace ext::math {

EXT_ARITHMETIC(Add, +);
EXT_ARITHMETIC(Sub, -);
EXT_ARITHMETIC(Mul, *);
EXT_ARITHMETIC(BitwiseAnd, &);
EXT_ARITHMETIC(BitwiseOr, |);
EXT_ARITHMETIC(BitwiseXor, ^);
EXT_COMPARISON(Eq, ==);
EXT_COMPARISON(Ne, !=);
EXT_COMPARISON(Lt, <);
EXT_COMPARISON(Le, <=);
EXT_PRIMITIVE(Copysign, copysign);
EXT_PRIMITIVE(Atan2, atan2);
EXT_PRIMITIVE(Hypot, hypot);

// Hardware traps on a zero divisor and on the most negative integer over -1. A zero divisor is
// reported by the operator's own check, and padding lanes hold anything.
template <Integer T>
EXT_INLINE bool division_may_trap(T divisor) {
  return divisor == T(0) || (!Unsigned<T> && divisor == T(-1));
}

// Integers round toward zero.
struct Div {
  template <class T>
  static EXT_INLINE T apply(T a, T b) {
    if constexpr (Integer<T>) {
      return division_may_trap(b) ? Mul::apply(a, b) : T(a / b);
    } else {
      return a / b;
    }
  }
};

// The result has the dividend's sign.
struct Fmod {
  template <class T>
  static EXT_INLINE T apply(T a, T b) {
    if constexpr (Integer<T>) {
      return division_may_trap(b) ? T(0) : T(a % b);
    } else {
      return fmod(a, b);
    }
  }
};

// A shift that is negative or past the width moves every bit out.
template <Integer T>
EXT_INLINE bool is_within_width(T shift) {
  return wrapping(shift) < 8 * sizeof(T);
}

struct LeftShift {
  template <class T>
  static EXT_INLINE T apply(T a, T shift) {
    return is_within_width(shift) ? T(wrapping(a) << shift) : T(0);
  }
};

struct RightShift {
  template <class T>
  static EXT_INLINE T apply(T a, T shift) {
    return is_within_width(shift) ? T(a >> shift) : T(Unsigned<T> ? 0 : a >> (8 * sizeof(T) - 1));
  }
};

struct Gcd {
  template <class T>
  static EXT_INLINE T apply(T a, T b) {
    a = Abs::apply(a);
    b = Abs::apply(b);
    while (a != T(0)) {
      const T remainder = Fmod::apply(b, a);
      b = a;
      a = remainder;
    }
    return b;
  }
};

struct Pow {
  template <class T>
  static EXT_INLINE T apply(T base, T exponent) {
    return pow(base, exponent);
  }

  template <Integer T>
  static EXT_INLINE T apply(T base, T exponent) {
    if constexpr (!Unsigned<T>) {
      if (exponent < T(0)) {
        // Only 1 and -1 have a reciprocal that does not truncate to 0.
        return Abs::apply(base) != T(1) ? T(0) : select((exponent & 1) != 0, base, T(1));
      }
    }
    T power = 1;
    for (; exponent != T(0); exponent >>= 1) {
      power = Mul::apply(power, select((exponent & 1) != 0, base, T(1)));
      base = Mul::apply(base, base);
    }
    return power;
  }
};

// NaN wins, and a tie keeps the first operand, so that clamping keeps the sign of a zero.
struct Minimum {
  template <class T>
  static EXT_INLINE T apply(T a, T b) {
    return select((b < a) | is_nan(b), b, a);
  }
};

struct Maximum {
  template <class T>
  static EXT_INLINE T apply(T a, T b) {
    return select((a < b) | is_nan(b), b, a);
  }
};

}  // namespace ext::math
