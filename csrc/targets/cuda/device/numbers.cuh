// Lets the steps of linear algebra treat real and complex numbers alike.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

// Takes the innermost coordinate off a position.
EXT_INLINE Index split_off(Index& position, const Divisor& size) {
  const Index outside = size.quotient(position);
  const Index coordinate = position - outside * Index(size.size);
  position = outside;
  return coordinate;
}

template <class T>
EXT_INLINE T conjugate_if(bool condition, T x) {
  if constexpr (!Real<T>) {
    x.im = condition ? -x.im : x.im;
  }
  return x;
}

template <class T>
EXT_INLINE T real_if(bool condition, T x) {
  if constexpr (!Real<T>) {
    x.im = condition ? 0 : x.im;
  }
  return x;
}

// LAPACK's measure for pivots.
template <class T>
EXT_INLINE auto taxicab_size(T x) {
  if constexpr (Real<T>) {
    return abs(x);
  } else {
    return abs(x.re) + abs(x.im);
  }
}

template <class T>
EXT_INLINE Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}

// The divisor is scaled, so that its square neither overflows nor vanishes.
template <class T>
EXT_INLINE Complex<T> operator/(Complex<T> a, Complex<T> b) {
  const T size = taxicab_size(b);
  const Complex<T> turned = a * Complex<T>(b.re / size, -b.im / size);
  const T square = b.re * (b.re / size) + b.im * (b.im / size);
  return {turned.re / square, turned.im / square};
}

}  // namespace ext::cuda
