// Ways to combine many values into one.
#pragma once

#include "math/binary.h"
#include "math/complex.h"

#define EXT_REDUCERS(REDUCER) \
  REDUCER(Sum)                \
  REDUCER(Prod)               \
  REDUCER(Min)                \
  REDUCER(Max)

// Scans have one more.
#define EXT_SCAN_REDUCERS(REDUCER) EXT_REDUCERS(REDUCER) REDUCER(LogSumExp)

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

struct LogSumExp {
  template <class T>
  static EXT_INLINE T identity() {
    return lowest<T>();
  }
  static EXT_INLINE Float64 apply(Float64 a, Float64 b) {
    const Float64 larger = Maximum::apply(a, b);
    // Equal infinities have no difference.
    return larger + log1p(exp(a == b ? 0 : Minimum::apply(a, b) - larger));
  }
};

// For a scatter without a reducer.
struct Replace {
  template <class T>
  static EXT_INLINE T apply(T, T later) {
    return later;
  }
};

// What a scan keeps its running result in. Like CPU's, it is wider than a float.
template <class Reducer, class T>
struct Running {
  using Type = T;
};
template <class Reducer>
struct Running<Reducer, Float32> {
  using Type = Float64;
};
template <class Reducer>
struct Running<Reducer, Complex64> {
  using Type = Complex128;
};
template <>
struct Running<Min, Float32> {
  using Type = Float32;
};
template <>
struct Running<Max, Float32> {
  using Type = Float32;
};

// A reducer that picks one of its values, and so can also tell which.
template <class Reducer>
concept Selecting = requires { Reducer::beats(0, 0); };

template <class Reducer, class T>
concept DefinedFor =
    (kSame<Reducer, LogSumExp> ? Real<T> && !Integer<T> : Real<T> || !Selecting<Reducer>);

// NaN beats every number; among equals the first wins.
template <Selecting Reducer, class T, class Index>
EXT_INLINE bool replaces(T value, Index index, T best, Index best_index) {
  return Reducer::beats(value, best) | (!Reducer::beats(best, value) & (index < best_index));
}

}  // namespace ext::math
