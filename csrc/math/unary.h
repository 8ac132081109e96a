// Operations on one value.
#pragma once

#include "math/scalar.h"

// Name, operand count, the types it is defined for, result (Same, or Truth for 0 or 1 in a byte),
// and roughly how many additions it costs.
#define EXT_UNARY_OPS(OP)          \
  OP(Neg, 1, Numbers, Same, 1)     \
  OP(Abs, 1, Numbers, Same, 1)     \
  OP(Floor, 1, Floats, Same, 1)    \
  OP(Trunc, 1, Floats, Same, 1)    \
  OP(Sqrt, 1, Floats, Same, 8)     \
  OP(Rsqrt, 1, Floats, Same, 12)   \
  OP(Exp, 1, Floats, Same, 8)      \
  OP(Log, 1, Floats, Same, 12)     \
  OP(Sin, 1, Floats, Same, 12)     \
  OP(Cos, 1, Floats, Same, 12)     \
  OP(Tanh, 1, Floats, Same, 12)    \
  OP(Sigmoid, 1, Floats, Same, 12) \
  OP(Ceil, 1, Floats, Same, 1)     \
  OP(Round, 1, Floats, Same, 1)    \
  OP(Exp2, 1, Floats, Same, 10)    \
  OP(Expm1, 1, Floats, Same, 25)   \
  OP(Log2, 1, Floats, Same, 25)    \
  OP(Log10, 1, Floats, Same, 25)   \
  OP(Log1p, 1, Floats, Same, 25)   \
  OP(Tan, 1, Floats, Same, 30)     \
  OP(Asin, 1, Floats, Same, 25)    \
  OP(Acos, 1, Floats, Same, 25)    \
  OP(Atan, 1, Floats, Same, 30)    \
  OP(Sinh, 1, Floats, Same, 50)    \
  OP(Cosh, 1, Floats, Same, 50)    \
  OP(Atanh, 1, Floats, Same, 50)   \
  OP(Erf, 1, Floats, Same, 20)     \
  OP(Erfc, 1, Floats, Same, 60)    \
  OP(Lgamma, 1, Floats, Same, 200)

// An operation that is one of the target's primitives, unchanged.
#define EXT_PRIMITIVE(Name, primitive)            \
  struct Name {                                   \
    template <class... T>                         \
    static EXT_INLINE auto apply(T... operands) { \
      return primitive(operands...);              \
    }                                             \
  }

namespace ext::math {

EXT_PRIMITIVE(Floor, floor);
EXT_PRIMITIVE(Trunc, trunc);
EXT_PRIMITIVE(Sqrt, sqrt);
EXT_PRIMITIVE(Exp, exp);
EXT_PRIMITIVE(Log, log);
EXT_PRIMITIVE(Sin, sin);
EXT_PRIMITIVE(Cos, cos);
EXT_PRIMITIVE(Tanh, tanh);
EXT_PRIMITIVE(Ceil, ceil);
EXT_PRIMITIVE(Round, rint);
EXT_PRIMITIVE(Exp2, exp2);
EXT_PRIMITIVE(Expm1, expm1);
EXT_PRIMITIVE(Log2, log2);
EXT_PRIMITIVE(Log10, log10);
EXT_PRIMITIVE(Log1p, log1p);
EXT_PRIMITIVE(Tan, tan);
EXT_PRIMITIVE(Asin, asin);
EXT_PRIMITIVE(Acos, acos);
EXT_PRIMITIVE(Atan, atan);
EXT_PRIMITIVE(Sinh, sinh);
EXT_PRIMITIVE(Cosh, cosh);
EXT_PRIMITIVE(Atanh, atanh);
EXT_PRIMITIVE(Erf, erf);
EXT_PRIMITIVE(Erfc, erfc);
EXT_PRIMITIVE(Lgamma, lgamma);

struct Neg {
  template <class T>
  static EXT_INLINE T apply(T x) {
    return T(-wrapping(x));
  }
};

struct Abs {
  template <class T>
  static EXT_INLINE T apply(T x) {
    if constexpr (Unsigned<T>) {
      return x;
    } else if constexpr (Integer<T>) {
      return select(x < T(0), Neg::apply(x), x);
    } else {
      return abs(x);
    }
  }
};

struct Rsqrt {
  template <class T>
  static EXT_INLINE T apply(T x) {
    return T(1) / sqrt(x);
  }
};

struct Sigmoid {
  template <class T>
  static EXT_INLINE T apply(T x) {
    return T(1) / (T(1) + exp(-x));
  }
};

}  // namespace ext::math
