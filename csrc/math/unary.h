// Operations on one value.
#pragma once

#include "math/scalar.h"

// Name, operand count, the types it is defined for, result (Same, or Truth for 0 or 1 in a byte),
// and roughly how many additions it costs.
#define EXT_UNARY_OPS(OP)        \
  OP(Neg, 1, Numbers, Same, 1)   \
  OP(Abs, 1, Numbers, Same, 1)   \
  OP(Floor, 1, Floats, Same, 1)  \
  OP(Trunc, 1, Floats, Same, 1)  \
  OP(Sqrt, 1, Floats, Same, 8)   \
  OP(Rsqrt, 1, Floats, Same, 12) \
  OP(Exp, 1, Floats, Same, 8)    \
  OP(Log, 1, Floats, Same, 12)   \
  OP(Sin, 1, Floats, Same, 12)   \
  OP(Cos, 1, Floats, Same, 12)   \
  OP(Tanh, 1, Floats, Same, 12)  \
  OP(Sigmoid, 1, Floats, Same, 12)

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
