// Where the taps of convolutions and sliding windows lie.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

struct WindowAxis {
  Divisor wide;
  Divisor narrow;
  Divisor taps;
  Divisor stride;
  Int64 padding;
  Int64 dilation;
};

using WindowAxes = WindowAxis[3];
using Coordinates = Index[3];

EXT_INLINE Index volume(const WindowAxes& axes, Divisor WindowAxis::* size) {
  return Index((axes[0].*size).size) * Index((axes[1].*size).size) * Index((axes[2].*size).size);
}

// Takes a position apart, from its innermost dimension on.
struct Digits {
  Index rest;

  EXT_INLINE Index next(const Divisor& size) {
    const Index outside = size.quotient(rest);
    const Index digit = rest - outside * Index(size.size);
    rest = outside;
    return digit;
  }
  EXT_INLINE void next(Coordinates& digits, const WindowAxes& axes, Divisor WindowAxis::* size) {
    digits[2] = next(axes[2].*size);
    digits[1] = next(axes[1].*size);
    digits[0] = next(axes[0].*size);
  }
};

// The narrow position whose tap meets a wide one, or -1.
EXT_INLINE Index narrow_place(const WindowAxis& axis, Index place, Index tap) {
  const Index distance = place + Index(axis.padding) - tap * Index(axis.dilation);
  const Index narrow = axis.stride.quotient(distance < 0 ? 0 : distance);
  return narrow * Index(axis.stride.size) == distance && narrow < Index(axis.narrow.size) ? narrow
                                                                                          : -1;
}

// Likewise for all axes, as a row-major pixel.
EXT_INLINE Index narrow_pixel(const WindowAxes& axes, const Coordinates& place,
                              const Coordinates& tap) {
  Index pixel = 0;
  bool meets = true;
  EXT_UNROLL
  for (int i = 0; i < 3; ++i) {
    const Index narrow = narrow_place(axes[i], place[i], tap[i]);
    meets &= narrow >= 0;
    pixel = pixel * Index(axes[i].narrow.size) + narrow;
  }
  return meets ? pixel : -1;
}

// The wide pixel that a narrow one's tap meets, or -1 in the padding.
EXT_INLINE Index wide_pixel(const WindowAxes& axes, const Coordinates& narrow,
                            const Coordinates& tap) {
  Index pixel = 0;
  bool is_inside = true;
  EXT_UNROLL
  for (int i = 0; i < 3; ++i) {
    const Index place = narrow[i] * Index(axes[i].stride.size) + tap[i] * Index(axes[i].dilation) -
                        Index(axes[i].padding);
    is_inside &= place >= 0 && place < Index(axes[i].wide.size);
    pixel = is_inside ? pixel * Index(axes[i].wide.size) + place : 0;
  }
  return is_inside ? pixel : -1;
}

// In row-major order, with each one's number.
template <class Visit>
EXT_INLINE void for_each_tap(const WindowAxes& axes, Visit visit) {
  Index number = 0;
  Coordinates tap;
#pragma unroll 1
  for (tap[0] = 0; tap[0] < Index(axes[0].taps.size); ++tap[0]) {
#pragma unroll 1
    for (tap[1] = 0; tap[1] < Index(axes[1].taps.size); ++tap[1]) {
#pragma unroll 1
      for (tap[2] = 0; tap[2] < Index(axes[2].taps.size); ++tap[2]) {
        visit(tap, number++);
      }
    }
  }
}

}  // namespace ext::cuda
