// Complex numbers as kernels hold, add up and multiply them. Every other operation on them is
// spelt out in real steps before it reaches a program.
#pragma once

#include "math/scalar.h"

namespace ext::math {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re;
  T im;

  Complex() = default;
  EXT_INLINE Complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class Other>
  explicit EXT_INLINE Complex(Complex<Other> z) : re(T(z.re)), im(T(z.im)) {}

  friend EXT_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend EXT_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

using Complex64 = Complex<Float32>;
using Complex128 = Complex<Float64>;

template <class T>
concept Real = !requires(T z) { z.im; };

struct RealPart {
  template <class T>
  static EXT_INLINE T apply(Complex<T> z) {
    return z.re;
  }
};

struct ImagPart {
  template <class T>
  static EXT_INLINE T apply(Complex<T> z) {
    return z.im;
  }
};

struct MakeComplex {
  template <class T>
  static EXT_INLINE Complex<T> apply(T re, T im) {
    return {re, im};
  }
};

}  // namespace ext::math
