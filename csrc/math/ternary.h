// Operations on three values.
#pragma once

#include "math/scalar.h"

// Choice: the first operand is a truth value, and the result has the type of the other two.
#define EXT_TERNARY_OPS(OP)       \
  OP(MulAdd, 3, Numbers, Same, 1) \
  OP(Where, 3, Numbers, Choice, 1)

namespace ext::math {

// a * b + c, rounded once.
struct MulAdd {
  template <class T>
  static EXT_INLINE T apply(T a, T b, T c) {
    if constexpr (Integer<T>) {
      return T(wrapping(a) * wrapping(b) + wrapping(c));
    } else {
      return fma(a, b, c);
    }
  }
};

struct Where {
  template <class T>
  static EXT_INLINE T apply(UInt8 condition, T if_true, T if_false) {
    return select(condition != 0, if_true, if_false);
  }
};

}  // namespace ext::math
