// Ways to combine many values into one.
#pragma once

#include "math/binary.h"

#define EXT_REDUCERS(REDUCER) \
  REDUCER(Sum)                \
  REDUCER(Prod)               \
  REDUCER(Min)                \
  REDUCER(Max)

namespace ext::math {

struct Sum : Add {
  template <class T>
  static EXT_INLINE T identity() {
    return T(0);
  }
};

struct Prod : Mul {
  template <class T>
  static EXT_INLINE T identity() {
    return T(1);
  }
};

struct Min : Minimum {
  template <class T>
  static EXT_INLINE T identity() {
    return highest<T>();
  }
  template <class T>
  static EXT_INLINE bool beats(T a, T b) {
    return !(a >= b) & !is_nan(b);
  }
};

struct Max : Maximum {
  template <class T>
  static EXT_INLINE T identity() {
    return lowest<T>();
  }
  template <class T>
  static EXT_INLINE bool beats(T a, T b) {
    return !(a <= b) & !is_nan(b);
  }
};

// A reducer that picks one of its values, and so can also tell which.
template <class Reducer>
concept Selecting = requires { Reducer::beats(0, 0); };

// NaN beats every number; among equals the first wins.
template <Selecting Reducer, class T, class Index>
EXT_INLINE bool replaces(T value, Index index, T best, Index best_index) {
  return Reducer::beats(value, best) | (!Reducer::beats(best, value) & (index < best_index));
}

}  // namespace ext::math
